/* Why Go's runtime is ending a process: a panic that nobody has recovered, a fatal error, or a signal. */
#pragma once

#include "managed/death.h"
#include "managed/go/runtime.h"

/* The thread on which the runtime has begun to end the process, preferably the first; or NULL. A panic that may yet be
 * recovered does not count. */
const struct thread *go_dying_thread(struct snapshot *snapshot);
/* False unless the snapshot's first thread, whose stack is given, is such a thread. */
bool go_death_read(struct snapshot *snapshot, const struct stack *stack, struct managed_death *out);
