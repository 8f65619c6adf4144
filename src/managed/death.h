/* Why a runtime that handles every fault itself, as Go's does, is ending a process. */
#pragma once

#include "target/unwind/frame.h"

struct managed_panic {
    const char *type;  /* of the value, or NULL; by now one that can print itself has been replaced with its text */
    const char *value; /* NULL unless it is text, a number, a truth value or nil */
    bool is_text;
    bool was_recovered;
};

struct managed_death {
    uint64_t task;           /* the id of the one that the thread was running; or 0 */
    size_t frame;            /* the frames below this one only report the death */
    bool is_fatal_error;     /* rather than a panic */
    const char *fatal_error; /* in the runtime's words; or NULL */
    struct {
        VECTOR_OF(struct managed_panic);
    } panics;            /* the latest first */
    size_t signal_frame; /* that of a signal for which the handler itself ends the process; or 0 */
    siginfo_t fault;     /* that the runtime has turned into the panic or the error; si_signo is 0 for none */
    size_t fault_frame;
};
