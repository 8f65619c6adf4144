/* How to recognise, in a process's memory, the registers that the kernel has saved for a signal handler. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ucontext.h>

/* Every frame has this word, which is cs, gs, fs and ss. */
#define SIGNAL_FRAME_MARK UINT64_C(0x002b000000000033)

/* In words before the mark */
enum {
    SP_BEFORE_MARK = REG_CSGSFS - REG_RSP,
    PC_BEFORE_MARK = REG_CSGSFS - REG_RIP,
    REGISTERS_BEFORE_MARK = REG_CSGSFS,
};

/* In bytes, from the start of the ucontext_t */
enum {
    SIGNAL_FRAME_MARK_OFFSET = offsetof(ucontext_t, uc_mcontext.gregs[REG_CSGSFS]),
    SIGNAL_FRAME_VECTORS_OFFSET = offsetof(ucontext_t, uc_mcontext.fpregs),
};

/* That second offset is of a pointer to the saved vector registers. They lie at most VECTORS_DISTANCE above it, and
 * have a 32-bit mark of their own. */
enum { VECTORS_DISTANCE = 512, VECTORS_MARK_OFFSET = 464, VECTORS_MARK = 0x46505853 };

/* Whether the word could be the flags of a running program. */
static inline bool looks_like_saved_flags(uint64_t word)
{
    const uint64_t changing = 0x250dd5;
    const uint64_t fixed = 0x202;
    return (word & ~changing) == fixed;
}
