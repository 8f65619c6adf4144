/* Analyses a snapshot: groups its threads, finds the crash or the hang, and gives the verdict. */
#pragma once

#include "tools/analyze/analysis.h"
#include "tools/analyze/hang/task_watch.h"

/* The snapshot must outlive the analysis. `processes` is NULL for a core, and `watch` unless it was prepared for. */
void analysis_run(struct snapshot *snapshot, struct processes *processes, const struct task_watch *watch,
                  struct analysis *out);
/* Loads the files and DWARF that an analysis of the process will need, and watches its goroutines, without stopping it.
 * So the stop is short. */
void analysis_prepare(struct process *process, struct task_watch *watch);
