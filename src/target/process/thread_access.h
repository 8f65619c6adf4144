/* A thread's memory and its files in /proc, for a caller that knows only its id. */
#pragma once

#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* These reach only what the thread itself could. They return whether all of the bytes were moved. */
bool thread_read(pid_t thread, uint64_t address, void *bytes, size_t length);
bool thread_write(pid_t thread, uint64_t address, const void *bytes, size_t length);
/* This reaches its code too. The caller has stopped it with ptrace. */
bool thread_patch(pid_t thread, uint64_t address, const void *bytes, size_t length);

/* `out` stays empty if the file cannot be read. */
void thread_read_file(pid_t thread, const char *name, struct text *out);

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
/* The set after a label such as "\nSigCgt:" in a status file. */
uint64_t thread_signal_set(const struct text *status, const char *label);
bool thread_handles_signal(pid_t thread, int signal);
