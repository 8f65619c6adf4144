/* Tells the user which processes a run has not found, or has left untraced. */
#pragma once

#include "trace/state.h"

/* A zeroed one has told nothing. */
struct target_report {
    size_t barred;
    bool has_told_of_children;
};

void target_report_begin(struct target_report *report, struct trace *trace);
/* Call it every second or so. */
void target_report_review(struct target_report *report, struct trace *trace, uint64_t elapsed);
void target_report_end(struct target_report *report, struct trace *trace);
