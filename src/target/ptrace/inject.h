/* Makes a process perform system calls, unknown to its own code.
 *
 * The tracer may be killed at any moment, so a thread is never in a state that only the tracer could undo. Its
 * registers are first pushed on its own stack, and it is pointed at a few bytes, in the slack after some module's code,
 * that make the call, pop them and go back. Left alone, it simply does that. */
#pragma once

#include "target/ptrace/freeze.h"

struct injector;

/* Memory that a call reads or writes. It is put on the thread's stack for the call, and copied back afterwards. */
struct call_memory {
    uint64_t *words;
    size_t count;
    uint32_t pointer_words;     /* a bit for each word that is an offset into `words`, to become a pointer */
    uint32_t pointer_arguments; /* the same for the arguments */
};

/* Fails if a thread has a shadow stack, which would refuse the way back from a call; or if that cannot be told. */
MUST_CHECK struct error *injector_check(const struct process *process);

/* Freezes the process, calls `work`, and thaws it: all in a helper process, unless the process is held. See
 * freeze_process() for the errors. */
MUST_CHECK struct error *injector_run(struct process *process,
                                      struct error *(*work)(struct injector *injector, void *context), void *context);

/* The threads, all stopped. A call may have to let them run for a moment, so ask again after each. */
const struct frozen_threads *injector_threads(const struct injector *injector);

const struct freeze *injector_freeze(const struct injector *injector);
/* Has the calls made by this thread alone; or with 0, by any. */
void injector_use_thread(struct injector *injector, pid_t thread);

/* `memory` may be NULL. When the call itself fails, the error has its number and `name` in its message. A call is made
 * only by a thread whose seccomp filters are known to allow it: if there is none, the number is EPERM. If the thread
 * that was to be used has ended, it is ENOENT. */
MUST_CHECK struct error *injector_call(struct injector *injector, const char *name, long number,
                                       const uint64_t arguments[6], const struct call_memory *memory, uint64_t *result);

#define INJECT(injector, name, result, ...)                                                                            \
    injector_call(injector, #name, SYS_##name, (const uint64_t[6]){__VA_ARGS__}, NULL, result)

/* Fails as a call would, unless it is allowed whatever its arguments. */
MUST_CHECK struct error *injector_check_call(struct injector *injector, const char *name, long number);

/* Gives the process copies of our descriptors, closed on exec. It is for the caller to close them there. */
MUST_CHECK struct error *injector_pass(struct injector *injector, const int *ours, size_t count, int *theirs);

/* These reach even what the process itself may not write, such as its code. They return whether they could. */
bool injector_read(const struct injector *injector, uint64_t address, void *bytes, size_t length);
bool injector_write(const struct injector *injector, uint64_t address, const void *bytes, size_t length);
