/* Why Go's runtime is ending a process: a panic that nobody has recovered, a fatal error, or a signal. */
#pragma once

#include "managed/go/runtime.h"

struct go_panic {
    const char *type;  /* of the value, or NULL; by now an error or a Stringer has been replaced with its text */
    const char *value; /* NULL unless it is text, a number, a truth value or nil */
    bool is_text;
    bool was_recovered;
};

struct go_death {
    uint64_t goroutine;      /* the id of the one that the thread was running; or 0 */
    size_t frame;            /* the frames below this one only report the death */
    bool is_fatal_error;     /* rather than a panic */
    const char *fatal_error; /* in Go's words; or NULL */
    struct {
        VECTOR_OF(struct go_panic);
    } panics;            /* the latest first */
    size_t signal_frame; /* that of a signal for which the handler itself ends the process; or 0 */
    siginfo_t fault;     /* that the runtime has turned into the panic or the error; si_signo is 0 for none */
    size_t fault_frame;
};

/* The thread on which the runtime has begun to end the process, preferably the first; or NULL. A panic that may yet be
 * recovered does not count. */
const struct thread *go_dying_thread(struct snapshot *snapshot);
/* False unless the snapshot's first thread, whose stack is given, is such a thread. */
bool go_death_read(struct snapshot *snapshot, const struct stack *stack, struct go_death *out);
