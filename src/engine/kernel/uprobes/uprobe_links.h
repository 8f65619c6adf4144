/* Hands uprobes to the kernel: one link for each file where it has multi-attach, and otherwise a perf event for each.
 */
#pragma once

#include "engine/kernel/state.h"
#include "engine/refusals.h"

MUST_CHECK struct error *uprobe_links_load(struct kernel_engine *engine, struct service service);

/* For all processes that have the file, now or later. What the kernel refuses is added to `refusals`. */
MUST_CHECK struct error *uprobe_links_attach_everywhere(struct kernel_engine *engine, const struct uprobe_spots *spots,
                                                        struct arena *arena, struct descriptors *links,
                                                        struct refusals *refusals);
/* For one. `spots` must last as long as `probed`. */
MUST_CHECK struct error *uprobe_links_attach_in(struct kernel_engine *engine, const struct uprobe_spots *spots,
                                                struct probed_process *probed, struct refusals *refusals);

/* Call it every few milliseconds. */
void uprobe_links_serve(struct kernel_engine *engine);

/* Closes them all, and empties the list. */
void links_close(struct descriptors *links);
