/* Tells which process each thread of a flow is in. A record names only its thread, so in a flow of many processes
 * flow-processes.d makes one more record when it first meets a thread. */
#pragma once

#include "consume/event.h"
#include "tools/flow/call_pairing.h"

/* Set the first two members, and zero the rest. */
struct thread_places {
    struct profile *profile;
    struct call_pairing *pairing;
    struct table by_process; /* paths of labels */
    struct arena arena;
};

/* Call it first for each firing. False if there is no more to be done with it. */
bool thread_places_admit(struct thread_places *places, const struct firing *firing);
