/* Guesses which functions a jump through a pointer can reach, in a process that may not have set the pointer yet.
 * A wrong guess costs a needless probe, and a missed one must be noticed when the jump is made. */
#pragma once

#include "image/code/function_points.h"
#include "target/space.h"

struct pointer_jumps {
    const struct module *module;
    struct {
        VECTOR_OF(const struct function *);
    } functions;       /* those of the module that lead to the jumps, or make them */
    bool reads_memory; /* some jump takes its target straight from memory */
};

struct pointer_targets {
    VECTOR_OF(uint64_t); /* addresses in the process */
};

struct pointer_targets pointer_targets_guess(struct space *space, const struct pointer_jumps *jumps,
                                             struct arena *arena);
