/* Finds out what a thread waits for, from the system call that it sleeps in. */
#pragma once

#include "target/c_library.h"
#include "tools/analyze/hang/wait.h"

/* Reads no DWARF. The result lives in the snapshot's arena. */
struct wait examine_wait(struct snapshot *snapshot, const struct c_library *library, const struct thread *thread,
                         const struct stack *stack);
