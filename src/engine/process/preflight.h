/* All that can be decided before a process is touched. */
#pragma once

#include "engine/process/state.h"

/* Finds the processes, and a window for each site. Fails where the engine cannot serve. */
MUST_CHECK struct error *preflight_processes(struct process_engine *engine, struct site_coverage *coverage);
/* Fails, with the reason, for a process that cannot be patched at all. The number is EXDEV for one in a container. */
MUST_CHECK struct error *preflight_check(struct process *process);
/* Fails for a module, which has an image, that it is too late or too early to patch. */
MUST_CHECK struct error *preflight_check_patchable(const struct tracee *tracee, const struct module *module);
/* Adds the module's watches to the patch plan. Where that fails, the tracee is marked as unwatchable. */
MUST_CHECK struct error *preflight_watches(const struct process_engine *engine, struct tracee *tracee,
                                           const struct module *module);
/* Takes such an error, which may be NULL. */
void preflight_tell_unwatchable(const struct tracee *tracee, struct error *error, const struct warner *warner);
/* Warns if children are to be followed, and the process has no watch that would see them. */
void preflight_tell_unfollowable(const struct process_engine *engine, const struct tracee *tracee,
                                 const struct warner *warner);
/* Locks the process, checks it, and takes away what runs that have ended have left in it. */
MUST_CHECK struct error *preflight_clear(struct tracee *tracee);
/* Those to probe in one of its modules, which is matched if its file is new. They last as long as its patch plan. */
struct probed_instructions preflight_instructions(struct process_engine *engine, struct tracee *tracee,
                                                  const struct module *module);
