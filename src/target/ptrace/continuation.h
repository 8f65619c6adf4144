/* Has a thread finish a system call by means of other calls, with no tracer present, and then go on as if the first had
 * returned.
 *
 * The calls are listed in a frame below the red zone of the thread's stack. A stub makes them, works out the result,
 * puts every other register back and jumps to the instruction after the program's own `syscall`. The stub lies in the
 * slack after a module's code, and is never taken away: a signal handler or a parked coroutine may yet return to it. */
#pragma once

#include "base/error.h"

#include <sys/types.h>
#include <sys/user.h>

/* Unless the call gives `expected`, it is the last, and the program gets: `done` plus a positive result; `if_zero` for
 * zero; and for an error `done`, or the error if nothing was done. */
struct call_step {
    uint64_t number;
    uint64_t arguments[6];
    int64_t expected, done, if_zero;
};

enum { MOST_STEPS_OF_A_CALL = 3, MOST_KEPT_BYTES = 192 };

struct continuation {
    pid_t thread;
    struct user_regs_struct registers; /* just after the program's `syscall` */
    uint64_t began;                    /* is only kept, for continuation_leave() */
    int64_t passed_error;              /* one that the program gets even if something was done; or 0 */
    struct call_step steps[MOST_STEPS_OF_A_CALL];
    size_t count;
    uint8_t kept[MOST_KEPT_BYTES]; /* filled from the end */
    size_t kept_size;
};

/* The call that the registers describe, as a last step. */
struct call_step continuation_step_of(const struct user_regs_struct *registers);
/* Returns the address that a copy of the bytes will have in the process. */
uint64_t continuation_keep(struct continuation *continuation, const void *bytes, size_t size);

/* Points the stopped thread at the stub, as if interrupted in the first step: a signal handler that runs next ends the
 * call. `*stub` is where the stub was last time, or 0, and is updated. False, with the registers unchanged, if there is
 * no room for the stub or the frame, or a seccomp filter is known to forbid a step. */
bool continuation_enter(struct continuation *continuation, uint64_t *stub);

/* If the registers are in the stub, makes them what the program's own call would have left, had a signal interrupted
 * it at the same point, and returns true. `*is_unfinished` says that the stub had more to do. */
bool continuation_leave(pid_t thread, struct user_regs_struct *registers, uint64_t *began, bool *is_unfinished);

/* Warns of each copy of the stub in the process, which need not be stopped. `directory` is its own in /proc. */
void continuation_tell_remains(pid_t process, int directory, const struct warner *warner);
