/* Matches the script's descriptions against the libraries that processes load once tracing has begun, and the programs
 * that they and their children run. */
#pragma once

#include "trace/stacks/stack_tables.h"
#include "trace/state.h"

struct late_probes;

/* Adds to the plan a stand-in for each description that may come to match more. */
void late_probes_foresee(struct trace *trace);

/* `stack_tables` may be NULL. */
struct late_probes *late_probes_create(struct trace *trace, struct stack_tables *stack_tables);
void late_probes_destroy(struct late_probes *late_probes);

const struct late_matcher *late_probes_matcher(const struct late_probes *late_probes);
