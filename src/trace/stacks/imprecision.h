/* How many of the stacks that a run has aggregated may lack inlined functions, or have the wrong ones. */
#pragma once

#include <stdint.h>

struct imprecision {
    uint64_t count, all;
    const char *reason; /* as managed_frames has it, for the last of them */
};
