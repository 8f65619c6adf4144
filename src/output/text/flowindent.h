/* How deep each thread is in the calls that were traced.
 *
 * Counting entries and returns goes wrong at the first longjmp(), exception or predicate that lets only one of a pair
 * through. So each open call is kept with its stack pointer, and a new one goes under the nearest open call that lies
 * above it on the stack. Memory is bounded: of a very deep thread, the calls between the outermost and the newest are
 * only counted, and each return that matches nothing is taken for one of theirs. */
#pragma once

#include "consume/event.h"

/* This many of a thread's outermost open calls are never forgotten. */
enum { FLOW_OUTERMOST = 4096 };

struct flow_step {
    unsigned depth;  /* how many calls are open around it; a call and its return have the same */
    bool is_repeat;  /* another clause of the firing that this thread had last */
    bool is_of_flow; /* calls or returns have been seen in its thread */
};

/* One thread. It has no open calls when it is zeroed, or after it has been freed. */
struct flow_thread {
    struct flow_call *calls;
    size_t count, capacity;

    const struct probe *last_probe;
    uint64_t last_timestamp;
    unsigned last_depth;
};

void flow_thread_free(struct flow_thread *thread);
struct flow_step flow_thread_follow(struct flow_thread *thread, const struct firing *firing);

/* Any number of threads, of which those that were seen longest ago are forgotten. */
struct flow;

struct flow *flow_create(void);
void flow_destroy(struct flow *flow);
struct flow_step flow_follow(struct flow *flow, const struct firing *firing);
