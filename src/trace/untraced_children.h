/* Probes in a process do not fire in its children. Where the work was done in those, the user must be told, or a result
 * that is empty would seem to say that nothing happened. */
#pragma once

#include "trace/state.h"

/* At the end of a run. `has_results` is whether any probe in a process has recorded or aggregated anything. */
void untraced_children_tell(const struct trace *trace, bool has_results);
