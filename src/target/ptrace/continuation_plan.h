/* The system calls by which a thread is to finish one that was interrupted: see target/ptrace/continuation.h. */
#pragma once

#include <stddef.h>
#include <stdint.h>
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
    struct user_regs_struct registers; /* just after the program's system call */
    uint64_t began;                    /* when that call began; continuation_leave() gives it back */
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
/* The lowest such address. The rest of the frame goes below it. */
uint64_t continuation_lowest_kept(const struct continuation *continuation);
