/* Adds the goroutines to an analysis of the threads. */
#pragma once

#include "tools/analyze/analysis.h"
#include "tools/analyze/hang/go_watch.h"

/* Reads them with the stacks that the graph has. NULL if the process has no Go in it. */
struct go_process *go_examine_read(struct snapshot *snapshot, const struct wait_graph *graph,
                                   struct go_request request);

/* Changes the verdict if they show more than the threads do. `watch` may be NULL. */
void go_examine(struct analysis *analysis, const struct go_watch *watch);
void go_examine_add_problems(struct analysis *analysis);
