/* Follows calls on the stacks of goroutines. Their positions say which goroutine they are of (probe/goroutine.h), so
 * nothing is guessed. Go's scheduler runs on the thread's own stack. What a goroutine calls on another stack, such as C
 * or a signal handler, is for consume/calls/call_tracker.h, and stands among the goroutine's calls. */
#pragma once

#include "consume/calls/call_stacks.h"

/* Whether its function suspends the goroutine, and goes to the scheduler. */
bool goroutines_yield_at(const struct probe *probe);

/* Both return the call's depth. */
unsigned goroutines_enter(struct call_stacks *stacks, struct stack_thread *thread, const struct probe *probe,
                          uint64_t position);
unsigned goroutines_return(struct call_stacks *stacks, struct stack_thread *thread, const struct probe *probe,
                           uint64_t position);
