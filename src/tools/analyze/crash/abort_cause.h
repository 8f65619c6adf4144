/* What glibc and libstdc++ leave in memory when they call abort(). */
#pragma once

#include "target/unwind/unwind.h"

/* The message left by assert(), the heap checks or the stack protector, without the newline; or NULL. */
const char *abort_message(struct snapshot *snapshot);

struct exception {
    const char *type; /* NULL if the thread has no exception */
    const char *what; /* for the standard kinds that keep a message; or NULL */
    bool is_uncaught; /* std::terminate() or its handler is on the stack */
    bool has_unwound; /* the stack shows where it was thrown again or had to stop, and not where it began */
};

struct exception abort_exception(struct snapshot *snapshot, const struct thread *thread, const struct stack *stack);
