/* Copies a stopped process's memory into its core, on several threads, since this is nearly all of the pause. */
#pragma once

#include "tools/dump/core_plan.h"

/* In bytes. */
struct core_gaps {
    uint64_t unreadable;
    uint64_t unknown; /* shared memory that was not read, since it may be holes */
};

/* Work that the calling thread has to go on with. `work` is called over and over, and should take about a millisecond.
 */
struct meanwhile {
    void (*work)(void *context); /* or NULL */
    void *context;
};

/* Pages of zeroes become holes, and so do the gaps. */
MUST_CHECK struct error *core_copy(const struct snapshot *snapshot, const struct pieces *pieces, int descriptor,
                                   struct meanwhile meanwhile, struct core_gaps *gaps);
/* Most of a copy's time can go to finding memory for the file's cache, where that must first be reclaimed, or be got
 * from a hypervisor. This has it found while the process runs, by reading the holes that a copy would fill. */
void core_copy_rehearse(const struct snapshot *snapshot, const struct pieces *pieces, int descriptor);
