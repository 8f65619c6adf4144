/* Adds a runtime's tasks to an analysis of the threads. */
#pragma once

#include "tools/analyze/analysis.h"
#include "tools/analyze/hang/task_watch.h"

/* Reads them with the stacks that the graph has. NULL if the process has none. */
struct managed_tasks *task_examine_read(struct snapshot *snapshot, const struct wait_graph *graph,
                                        struct task_request request);

/* Changes the verdict if they show more than the threads do. `watch` may be NULL. */
void task_examine(struct analysis *analysis, const struct task_watch *watch);
void task_examine_add_problems(struct analysis *analysis);
