/* Lets one thread wait until another is blocked, however long that takes to get a CPU. */
#pragma once

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The file says "running" unless the thread is blocked. */
static inline int is_blocked_in(pid_t thread, long call)
{
    char text[64];
    snprintf(text, sizeof text, "/proc/self/task/%d/syscall", thread);
    int file = open(text, O_RDONLY);
    ssize_t length = file < 0 ? -1 : read(file, text, sizeof text - 1);
    if (length <= 0)
        abort();
    close(file);
    text[length] = '\0';
    return text[0] != 'r' && strtol(text, NULL, 10) == call;
}

/* `id` is 0 until the thread has stored its own id there. */
static inline void await_blocking(const atomic_int *id, long call)
{
    while (!*id || !is_blocked_in(*id, call))
        usleep(1000);
}
