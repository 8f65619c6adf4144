/* What a thread in futex() waits for, and who holds it. */
#pragma once

#include "target/c_library.h"
#include "tools/analyze/hang/wait.h"

struct wait futex_wait_examine(struct snapshot *snapshot, const struct c_library *library, const struct thread *thread,
                               const struct stack *stack);
