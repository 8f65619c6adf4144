/* Runs that see every call: fathom flow, and fathom profile --calls. */
#pragma once

#include "tools/script_run.h"

/* A function is NAME or MODULE`NAME. A pattern is one of those, or a module. All may be globs. */
struct call_run {
    const char *from, *to; /* functions, or NULL */
    struct strings only, hide;
    bool awaits;         /* what they name may be loaded later */
    uint64_t depth;      /* 0 for no limit */
    uint64_t shortest;   /* nanoseconds */
    uint64_t most_calls; /* to keep in the log; with 0 there is no log, and only the profile is made */
};

const char *calls_script(const struct call_run *plan, const struct targets *targets, struct arena *arena);
MUST_CHECK struct error *calls_run(struct script_run *run, const struct call_run *plan);
