/* How to get from a frame to its caller's, by the .eh_frame of the code in memory. It follows only the stack pointer
 * and the frame pointer, which is all that compiled code needs, and so takes far less stack than libgcc's unwinder. */
#pragma once

#include <stdint.h>

enum step_kind {
    STEP_NONE,      /* the outermost frame, or one without rules that can be followed */
    STEP_BY_SP,     /* the caller's stack pointer is rsp + offset */
    STEP_BY_BP,     /* rbp + offset */
    STEP_REALIGNED, /* the word at rbp + offset; and the caller's rbp is at rbp */
    STEP_SIGNAL,    /* rsp points at a ucontext_t */
};

/* Distances are in words. */
struct step {
    unsigned kind : 3;
    unsigned saved_bp : 7; /* how far below its stack pointer the caller's rbp is; 0 if still in the register */
    int offset : 22;
};

struct step step_find(uint64_t pc);
