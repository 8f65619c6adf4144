/* fathom truss: the system calls of some processes, one by one or summed up. */
#pragma once

#include "tools/script_run.h"

struct truss_plan {
    struct strings calls; /* lists, as --calls takes them */
    uint64_t bytes;       /* of a buffer */
    bool only_failures, has_times, is_summary, is_json;
    const char *output_path; /* or NULL */
};

/* Fails if `plan->calls` has a word that names no call, or leaves none. */
MUST_CHECK struct error *truss_check(const struct truss_plan *plan);
/* After truss_check(), as is the next. */
const char *truss_script(const struct truss_plan *plan, const struct targets *targets, struct arena *arena);
/* Writes its results as they come. */
MUST_CHECK struct error *truss_run(struct script_run *run, const struct truss_plan *plan);
