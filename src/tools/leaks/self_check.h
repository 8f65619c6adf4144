/* The check that a run of leaks.d makes of itself. */
#pragma once

#include "tools/leaks/heap_snapshot.h"
#include "trace/trace.h"

/* Fills in the calls, the results, what was missed, and a sentence for each other thing that the run could not see. */
void self_check_find_gaps(const struct trace *trace, struct heap_snapshot *out);
