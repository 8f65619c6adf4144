/* Checks that the heap tools can see a program's allocator. If they could not, their report would wrongly look clean.
 */
#pragma once

#include "target/process/process.h"
#include "target/space.h"

/* For a command that was just started: fails if it is set-uid or set-gid, and so would not run as it usually does. */
MUST_CHECK struct error *allocator_check_privileges(struct process *process);
/* Fails, with the cause, unless a preloaded library would take the place of its malloc(). */
MUST_CHECK struct error *allocator_check_replaceable(struct process *process);
/* Fails, with the cause, unless there is an allocator to put probes on. */
MUST_CHECK struct error *allocator_check_named(struct process *process);
/* Whether the module is musl, which is its own loader, and whose file has many names. */
bool allocator_is_musl(const struct module *module);
