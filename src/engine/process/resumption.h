/* Every address at which a frozen process will go on: each thread's program counter, and those that signal handlers
 * have interrupted, which lie in signal frames on its stack. A thread that is in the vDSO has the words on top of its
 * stack visited too, though not changed, since one of them is where it will return to. */
#pragma once

#include "target/inject.h"

/* `visit` may change the address, and the change is made in the process. */
MUST_CHECK struct error *resumptions_visit(struct process *process, const struct injector *injector,
                                           void (*visit)(void *context, uint64_t *address), void *context);
