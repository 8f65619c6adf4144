/* Code on which uprobes do not work. They belong to a file, and the kernel puts them only where that is mapped
 * privately and read-only. But programs move their code to huge pages, and patch it. */
#pragma once

#include "engine/plan.h"
#include "target/process/region.h"

struct process;

/* Why a uprobe cannot be put at the site, or NULL. `regions` are those of the module's process, now. */
const char *moved_code_obstacle(const struct regions *regions, const struct module *module,
                                const struct instruction_site *site);
/* Whether other memory has taken the place of the site's file, in a module that is still loaded. */
bool moved_code_includes(const struct regions *regions, const struct module *module,
                         const struct instruction_site *site);

/* A copy of code has its uprobes' breakpoints in it, which the kernel no longer knows, and the first to be reached
 * kills the process. This takes those at these sites out. */
MUST_CHECK struct error *moved_code_repair(struct process *process, const struct module *module,
                                           const struct probed_instructions *instructions);
