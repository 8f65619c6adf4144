/* Waiting for the firings that are under way. Probes take no lock that the tracer shares and never wait for it; this
 * wait is the only synchronisation between the two. */
#pragma once

#include "engine/engine.h"

struct awaited_firing {
    const uint64_t *sequence;
    uint64_t seen;
};

/* A zeroed one is ready for use. */
struct firing_wait {
    struct arena arena;
    VECTOR_OF(struct awaited_firing); /* those that it has yet to see end */
};

/* Returns once every firing that had a scratch area at the call has ended, or false after `patience` nanoseconds: a
 * firing can sleep on a page fault, be preempted, or be stopped with its process. The next call then goes on with the
 * same firings, so that the wait ends even if some are always under way. */
bool await_firings(struct firing_wait *wait, const struct engines *engines, uint64_t patience);
void firing_wait_free(struct firing_wait *wait);

/* A firing that takes its scratch area with no barrier may read the generation while that store is still on its way.
 * Call this between changing the generation and await_firings(), which will then see the store. */
void await_stores(const struct engines *engines);
