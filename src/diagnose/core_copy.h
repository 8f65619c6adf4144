/* Copies a stopped process's memory into its core, on several threads, since this is nearly all of the pause. */
#pragma once

#include "diagnose/core_plan.h"

/* Pages of zeroes become holes. So do pages that cannot be read, and `*unreadable` counts their bytes. */
MUST_CHECK struct error *core_copy(const struct snapshot *snapshot, const struct pieces *pieces, int descriptor,
                                   uint64_t *unreadable);
