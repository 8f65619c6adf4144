/* Whether a script's probes in the kernel may share dynamic variables and speculations with a process that is not
 * trusted. The process can read and write all that is shared: see engine/sharing.h. So no clause in the kernel may
 *
 *   - use what may have come from there as an address, or let it decide a destructive action on another process; or
 *   - put there, or let decide what goes there, anything that the process could not have found out for itself. */
#pragma once

#include "trace/engine_split.h"

/* NULL if it may; otherwise the reason, in words that live in `arena`. */
const char *sharing_find_danger(const struct plan *plan, const struct engine_split *split, struct arena *arena);
