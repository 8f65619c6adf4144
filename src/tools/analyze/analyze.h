/* Analyses a snapshot: groups its threads, finds the crash or the hang, and gives the verdict. */
#pragma once

#include "tools/analyze/analysis.h"

/* The snapshot must outlive the analysis. `processes` is NULL for a core. */
void analysis_run(struct snapshot *snapshot, struct processes *processes, struct analysis *out);
/* Loads the files and DWARF that an analysis of the process will need, without stopping it, so that the stop is short.
 */
void analysis_prepare(struct process *process);
