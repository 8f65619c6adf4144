/* Runs a command, and all that it starts, with the guard library. */
#pragma once

#include "tools/analyze/analysis.h"

struct guard_request {
    char *const *command;
    uint64_t sample; /* one block in so many is guarded */
    bool guards_underruns;
    struct warner warner;
    /* Is called for the corruption that ends the run, and for any other crash, which then kills its process as usual.
     */
    struct error *(*report)(void *context, const struct analysis *analysis);
    void *context;
};

struct guard_outcome {
    int status;          /* the command's, as a shell would give it; 1 after corruption */
    bool is_clean;       /* every sampled block was checked, and none was misused */
    struct text summary; /* what was checked and what was not; empty after corruption. The caller frees it. */
};

/* Returns when the last of the processes has ended. At the first corruption it kills them all. The caller must have no
 * other child. */
MUST_CHECK struct error *guard_run(const struct guard_request *request, struct guard_outcome *outcome);
