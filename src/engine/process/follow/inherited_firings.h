/* The firings that were under way when a process forked. Those of its other threads end with the fork. But if a signal
 * handler that had interrupted one has forked, that one goes on in both processes, with the same scratch area. */
#pragma once

#include "engine/process/state.h"

/* For a child that has just been forked. If one of its parent's firings may go on in it, its gate is closed and it is
 * cut off from the shared memory. */
MUST_CHECK struct error *inherited_firings_end(const struct process_engine *engine, struct process *process,
                                               const struct addresses *addresses, bool *is_cut_off);
