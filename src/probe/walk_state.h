/* How far a walk up a stack has got. This header is compiled both to BPF and natively. */
#pragma once

#include "probe/stacks.h"

#include <stdbool.h>

/* Where a register is, unless it is at an address in the process. */
enum { WALK_NOWHERE, WALK_IN_THREAD };

struct walk {
    uint64_t pc, sp;
    uint64_t saved[RT_SAVED_REGISTERS];
    uint64_t goroutine; /* where DWARF_GOROUTINE is */
    uint64_t callback;  /* the frame on the system stack of the last call from C to Go that was passed, or 0 */
    uint64_t called_c;  /* the same of the last call from Go to C */
    uint64_t context;   /* where all the registers are, if `pc` was interrupted and so is no return address */
    uint64_t first_sp;  /* with which the program was started, or 0 */
    uint8_t cut;
    bool lacks_table;   /* it has stopped at code whose table is not ready, and can go on from there */
    bool is_frameless;  /* at a function's entry or exit */
    bool is_in_chain;   /* the last step was by a frame pointer */
    bool has_scheduled; /* it has passed a frame of RT_UNWIND_GO_SCHEDULES */
    bool is_preempted;  /* `pc` is no return address, though there is no context */
};

/* An address in the instruction that the frame is at. */
static inline uint64_t walk_address(const struct walk *state)
{
    return state->pc - (state->context == WALK_NOWHERE) + state->is_preempted;
}
