/* What `fathom truss` is asked for. */
#pragma once

#include "tools/script_run.h"

struct truss_plan {
    struct strings calls; /* lists, as --calls takes them */
    uint64_t bytes;       /* of a buffer */
    bool only_failures, has_times, is_summary, is_json;
    const char *output_path; /* or NULL */
};
