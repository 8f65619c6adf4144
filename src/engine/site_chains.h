/* Groups the sites of probes by instruction, in the order in which they fire. */
#pragma once

#include "engine/plan.h"

/* Adds the sites of those probes that are in processes to the compilation's data. The result is sorted by file, and
 * within a file by offset. */
MUST_CHECK struct error *site_chains_add(const struct plan *plan, const struct enabled_probes *probes,
                                         struct arena *arena, struct probed_instructions *out);
