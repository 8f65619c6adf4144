/* Makes a process perform system calls, unknown to its own code.
 *
 * The tracer may be killed at any moment, so a thread is never in a state that only the tracer could undo. Its
 * registers are first pushed on its own stack, and it is pointed at a few bytes, in the slack after some module's code,
 * that make the call, pop them and go back. Left alone, it simply does that. */
#pragma once

#include "target/freeze.h"

struct injector;

/* Memory that a call reads or writes. It is put on the thread's stack for the call, and copied back afterwards. */
struct call_memory {
    uint64_t *words;
    size_t count;
    uint32_t pointer_words;     /* a bit for each word that is an offset into `words`, to become a pointer */
    uint32_t pointer_arguments; /* the same for the arguments */
};

/* Fails if any thread has a seccomp filter that the tracer does not have too, which might kill it for a call; or a
 * shadow stack, which would for the way back; or if that cannot be told. An injector makes no call in such a process.
 */
MUST_CHECK struct error *injector_check(const struct process *process);

/* Freezes the process, calls `work`, and thaws it: all in a shelter.h, unless the process is held. See freeze_process()
 * for the errors. */
MUST_CHECK struct error *injector_run(struct process *process,
                                      struct error *(*work)(struct injector *injector, void *context), void *context);

/* The threads, all stopped. A call may have to let them run for a moment, so ask again after each. */
const struct frozen_threads *injector_threads(const struct injector *injector);

/* `memory` may be NULL. When the call itself fails, the error has its number and `name` in its message. */
MUST_CHECK struct error *injector_call(struct injector *injector, const char *name, long number,
                                       const uint64_t arguments[6], const struct call_memory *memory, uint64_t *result);

#define INJECT(injector, name, result, ...)                                                                            \
    injector_call(injector, #name, SYS_##name, (const uint64_t[6]){__VA_ARGS__}, NULL, result)

/* Gives the process copies of our descriptors, closed on exec. It is for the caller to close them there. */
MUST_CHECK struct error *injector_pass(struct injector *injector, const int *ours, size_t count, int *theirs);

/* These reach even what the process itself may not write, such as its code. They return whether they could. */
bool injector_read(const struct injector *injector, uint64_t address, void *bytes, size_t length);
bool injector_write(const struct injector *injector, uint64_t address, const void *bytes, size_t length);
