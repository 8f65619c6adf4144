/* Has a thread finish a system call by means of other calls, with no tracer present, and then go on as if the first had
 * returned.
 *
 * The calls are listed in a frame below the red zone of the thread's stack. A stub makes them, works out the result,
 * puts every other register back and jumps to the instruction after the program's own system call. The stub lies in the
 * slack after a module's code, and is never taken away: a signal handler or a parked coroutine may yet return to it. */
#pragma once

#include "target/ptrace/continuation_plan.h"

#include <stdbool.h>

/* Points the stopped thread at the stub, as if interrupted in the first step: a signal handler that runs next ends the
 * call. `*stub` is where the stub was last time, or 0, and is updated. False, with the registers unchanged, if there is
 * no room for the stub or the frame, or a seccomp filter is known to forbid a step. */
bool continuation_enter(struct continuation *continuation, uint64_t *stub);

/* If the registers are in the stub, makes them what the program's own call would have left, had a signal interrupted
 * it at the same point, and returns true. `*is_unfinished` says that the stub had more to do. */
bool continuation_leave(pid_t thread, struct user_regs_struct *registers, uint64_t *began, bool *is_unfinished);
