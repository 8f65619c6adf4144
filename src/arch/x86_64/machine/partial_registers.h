/* The registers of a thread that could not be stopped, of which /proc tells only those of its system call. */
#pragma once

#include "machine/thread_registers.h"

#include <stdbool.h>

/* `number` is -1 if the thread is in no system call. */
static inline void partial_registers_set_call(struct user_regs_struct *registers, int64_t number)
{
    registers->orig_rax = number;
}

/* A whole set has a code segment, and /proc gives none. */
static inline bool registers_are_partial(const struct user_regs_struct *registers)
{
    return !registers->cs;
}
