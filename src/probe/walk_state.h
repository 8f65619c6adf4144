/* How far a walk up a stack has got. This header is compiled both to BPF and natively. */
#pragma once

#include "probe/stacks.h"

#include <stdbool.h>

/* Where a register is, unless it is at an address in the process. */
enum { WALK_NOWHERE, WALK_IN_THREAD };

struct walk {
    uint64_t pc, sp;
    uint64_t saved[RT_SAVED_REGISTERS];
    uint64_t context;  /* where all the registers are, if `pc` was interrupted and so is no return address */
    uint64_t first_sp; /* with which the program was started, or 0 */
    uint8_t cut;
    bool lacks_table;  /* it has stopped at code whose table is not ready, and can go on from there */
    bool is_frameless; /* at a function's entry or exit */
    bool is_in_chain;  /* the last step was by a frame pointer */
};

/* An address in the instruction that the frame is at. */
static inline uint64_t walk_address(const struct walk *state)
{
    return state->pc - (state->context == WALK_NOWHERE);
}
