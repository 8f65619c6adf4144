/* The kernel engine: the kernel's JIT runs the probes, with a lane for each CPU. */
#pragma once

#include "engine/engine.h"

MUST_CHECK struct error *kernel_engine_create(const struct engine_setup *setup, struct engine **out);
/* Whether this user may use it. */
bool kernel_engine_is_allowed(void);
/* False if one of the probes is on code where no uprobe would fire. */
bool kernel_engine_can_reach(const struct enabled_probes *probes, const struct process_set_list *sets);
/* The descriptor of its linear memory. */
int kernel_engine_memory(const struct engine *engine);
/* The same for the map of engine/sharing.h; or -1. */
int kernel_engine_shared_map(const struct engine *engine);
