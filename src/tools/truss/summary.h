/* The report of `fathom truss --summary`, from the aggregations of lib/scripts/truss-summary.d. */
#pragma once

#include "tools/truss/plan.h"

/* Returns how many calls there were. */
uint64_t summary_write(struct script_run *run, const struct truss_plan *plan, struct text *out);
