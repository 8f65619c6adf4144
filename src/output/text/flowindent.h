/* How deep each thread is in the calls that were traced, for any number of threads. Those that were seen longest ago
 * are forgotten. */
#pragma once

#include "consume/event.h"

struct flow_step {
    unsigned depth;  /* how many calls are open around it; a call and its return have the same */
    bool is_repeat;  /* another clause of the firing that this thread had last */
    bool is_of_flow; /* calls or returns have been seen in its thread */
};

struct flow;

struct flow *flow_create(void);
void flow_destroy(struct flow *flow);
struct flow_step flow_follow(struct flow *flow, const struct firing *firing);
/* The threads that may have lost records start again from no depth, and stay there until the gap is over. */
void flow_lose(struct flow *flow, const struct record_gap *gap);
