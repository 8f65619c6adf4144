/* Why CPython is ending a process or a thread. */
#pragma once

#include "managed/python/threads.h"

/* Whether this is the main thread, and its program has ended with an exception that nobody caught. The process may
 * stay long in that state, as it waits for its other threads. Without `stack`, whether it may be so. */
bool python_has_died(struct python *python, const struct python_thread *thread, const struct stack *stack);
/* `thread` is NULL if CPython does not know the one whose stack this is. */
struct managed_crash python_crash(struct python *python, const struct python_thread *thread, const struct stack *stack);
