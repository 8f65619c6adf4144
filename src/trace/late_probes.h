/* Matches the script's descriptions against the libraries that processes load once tracing has begun, and the programs
 * that they and their children run. */
#pragma once

#include "trace/stack_tables.h"
#include "trace/state.h"

struct late_probes;

/* Adds to the plan a stand-in for each description that may come to match more. */
void late_probes_foresee(struct trace *trace);

/* Once the engines are made. `stack_tables` may be NULL. */
struct late_probes *late_probes_create(struct trace *trace, struct stack_tables *stack_tables);
void late_probes_destroy(struct late_probes *late_probes);

/* Readable when a process waits for late_probes_serve(); or -1. */
int late_probes_descriptor(const struct late_probes *late_probes);
void late_probes_serve(struct late_probes *late_probes);
/* Now and then, and at the end: tells the user what has gone untraced. */
void late_probes_review(struct late_probes *late_probes);
/* How many of the children that are followed still run. */
size_t late_probes_count(struct late_probes *late_probes);
