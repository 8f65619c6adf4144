/* Streams what happens in the runtimes of some processes, and sums it up at the end. */
#pragma once

#include "tools/script_run.h"

struct events_plan {
    unsigned kinds; /* a bit for each enum event_kind */
    bool is_json, is_summary;
    const char *output_path; /* or NULL */
};

MUST_CHECK struct error *events_run(struct script_run *run, const struct events_plan *plan);
