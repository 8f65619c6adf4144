/* Follows the heaps of processes with lib/scripts/leaks.d. */
#pragma once

#include "tools/leaks/heap_snapshot.h"
#include "tools/script_run.h"

struct leaks_request {
    uint64_t most_blocks, most_frames;
    uint64_t sample;     /* follows one block in about so many bytes; with 0, all */
    uint64_t period;     /* between snapshots, in nanoseconds; or 0. SIGUSR1 takes one too. */
    bool is_native_only; /* a managed runtime's heap and frames are left out */
    /* Gets each snapshot, and how it differs from the one before. The last is of the end, and has no `growth`. */
    struct error *(*take)(void *context, const struct heap_snapshot *snapshot, const struct heap_snapshot *growth);
    void *context;
};

const char *leaks_script(const struct leaks_request *request, const struct targets *targets, struct arena *arena);
MUST_CHECK struct error *leaks_watch(struct script_run *run, const struct leaks_request *request);
