/* Tells what kind of crash a snapshot shows. Reads no DWARF, so a stripped program gets the same verdict. */
#pragma once

#include "tools/analyze/crash/facts.h"

/* `stack` is that of the snapshot's first thread, and not empty. The thread has a signal, or has begun to panic or die.
 * `runtime` may be NULL. */
struct crash crash_examine(struct snapshot *snapshot, const struct stack *stack, struct managed_process *runtime);

/* Such as "SIGSEGV". */
const char *crash_signal_name(struct arena *arena, int number);
