/* The contexts that a program has put aside from a signal handler, as one that preempts threads of its own does. Such a
 * context will go on at any instruction, and is kept wherever the program likes: so its memory is searched. */
#pragma once

#include "engine/process/patch/resume_points.h"

enum parked_outlook {
    PARKED_NONE,     /* nothing suggests that it has any */
    PARKED_SEARCHED, /* it may have, and can be searched in a short pause */
    PARKED_UNKNOWN,  /* it seems to have, and is too large for that */
};

/* It does not stop the process. `is_suspected` if the caller has a sign of its own. */
enum parked_outlook parked_contexts_foresee(struct process *process, bool is_suspected);

/* Visits the addresses in signal frames that are not on a thread's own stack, and other words that lie beside what
 * looks like saved flags. Some may be left over from contexts that have gone on since. */
MUST_CHECK struct error *parked_contexts_visit(struct process *process, const struct injector *injector,
                                               const struct resume_point_visitor *visitor);
