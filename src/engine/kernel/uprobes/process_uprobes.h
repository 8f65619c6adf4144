/* The uprobes of one file, for one process alone. */
#pragma once

#include "engine/kernel/uprobes/patched_processes.h"
#include "engine/refusals.h"

/* `patched` is the same process, if other runs have patched it; or NULL. */
MUST_CHECK struct error *process_uprobes_attach(struct kernel_engine *engine, struct probed_process *probed,
                                                const struct probed_file *file,
                                                const struct probed_instructions *instructions,
                                                const struct patched_process *patched, struct refusals *refusals);

/* Whether a uprobe on the instruction itself would be in another run's way. */
bool site_is_covered(struct process *process, const struct module *module, const struct hooks *hooks,
                     const struct instruction_site *site);
