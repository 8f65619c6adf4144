/* For a program that goes on a step at a time, and may have forbidden itself all but read() and write(). */
#pragma once

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Prints a line, and waits for one or for the end of the input. */
static inline void step(const char *line)
{
    char byte = 0;
    if (write(STDOUT_FILENO, line, strlen(line)) < 0 || write(STDOUT_FILENO, "\n", 1) < 0 ||
        read(STDIN_FILENO, &byte, 1) < 0)
        abort();
}

static inline int is(const char *word, const char *other)
{
    return strcmp(word, other) == 0;
}

__attribute__((noinline)) long work(const char *text)
{
    __asm__ volatile("nop; nop; nop; nop; nop" : : "r"(text) : "memory");
    return 1;
}

static inline void work_often(const char *text)
{
    for (int count = 0; count < 100; count++)
        work(text);
}
