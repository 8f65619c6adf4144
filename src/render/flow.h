/* How deep each thread is in the calls that were traced.
 *
 * Counting entries and returns goes wrong at the first longjmp(), exception or predicate that lets only one of a pair
 * through. So each open call is kept with its stack pointer, and a new one goes under the nearest open call that lies
 * above it on the stack. Memory is bounded: the threads that were seen longest ago are forgotten, and so are the
 * outermost calls of a very deep one. */
#pragma once

#include "consume/event.h"

struct flow;

struct flow *flow_create(void);
void flow_destroy(struct flow *flow);

struct flow_step {
    unsigned depth;  /* how many calls are open around it; a call and its return have the same */
    bool is_repeat;  /* another clause of the firing that this thread had last */
    bool is_of_flow; /* calls or returns have been seen in its thread */
};

struct flow_step flow_follow(struct flow *flow, const struct firing *firing);
