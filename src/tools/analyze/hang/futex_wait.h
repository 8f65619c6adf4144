/* Which of glibc's objects a thread in futex() waits for, and who holds it. */
#pragma once

#include "tools/analyze/hang/wait.h"

struct wait futex_wait_examine(struct snapshot *snapshot, const struct thread *thread, const struct stack *stack);
