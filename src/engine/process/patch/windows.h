/* Chooses the instructions that move into a trampoline, so that a site can be reached by a jump. Each processor
 * implements this.
 *
 * Control must never arrive inside a window. Where a direct branch would, the branch is put in a window too, and its
 * copy goes to the copy of its target. An instruction to which only copies lead needs no jump at all. */
#pragma once

#include "engine/process/patch/code_map.h"
#include "machine/patch.h"

struct window {
    uint64_t start;
    uint64_t end;    /* of its instructions */
    uint64_t reach;  /* the end, with any padding that the jump covers */
    uint64_t island; /* padding that holds the jump, when the window has room only for a short one to there; or 0 */
    bool is_entered; /* by a jump at its start */
    /* If another run has moved its one instruction, the jump goes here instead. Until then that is CODE_PENDING. */
    const struct hook *hook;
};

/* Writing the jumps in this order, or taking them away in the reverse, leaves a program that works at every step. */
struct windows {
    VECTOR_OF(struct window);
};

/* Makes sure that the instruction at `address` runs only as a copy, adding to `windows` what that takes. Returns false,
 * having changed nothing, where that cannot be shown to be safe. Islands take padding that another window may need,
 * so they are for a second round. */
bool windows_capture(struct code_map *map, uint64_t address, bool uses_islands, struct arena *arena,
                     struct windows *windows);

/* The same for an instruction that stays where it is, such as a system call: all that leads to it is captured. Its
 * window is empty, and the copy of that is a jump to the instruction itself. */
bool windows_intercept(struct code_map *map, uint64_t address, bool uses_islands, struct arena *arena,
                       struct windows *windows);
