/* Carries out a patch plan. The process is stopped twice, briefly: to map our memory, and to patch. Between the two it
 * runs, while the code is written for the addresses that it has got.
 *
 *     the runtime mapping, once:          | journal | support code and programs | gate | locks | probe stacks |
 *     a trampoline area, for each module: | journal | trampolines |
 *
 * One file holds all the code of one installation. Its parts lie a page apart, so that their mappings never merge. */
#pragma once

#include "engine/process/state.h"

/* Installs the tracee's patch plan, which may be empty, and opens its gate. `is_fresh` if none of the code that is to
 * be patched has run yet. */
MUST_CHECK struct error *install(struct process_engine *engine, struct tracee *tracee, bool is_fresh);
/* Raises the process's limits by the size of our memory. `locks_all` if it is about to call mlockall(). */
MUST_CHECK struct error *install_make_room(const struct process_engine *engine, struct tracee *tracee, bool locks_all);
