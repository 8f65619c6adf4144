/* Takes what the probes have aggregated since the last time. */
#pragma once

#include "consume/event.h"
#include "engine/engine.h"

struct snapshot_sink {
    void (*take)(void *context, const struct aggregate_delta *delta);
    void *context;
};

/* Hands over and empties the halves of `generation`, which no firing may be using. Returns how many entries were
 * invalid, which happens when a traced process overwrites them. */
uint64_t snapshot_generation(const struct engine *engine, const struct compilation *compilation, unsigned generation,
                             struct snapshot_sink sink);

/* Hands over what the counters of sites have gained. Firings may go on meanwhile. */
void snapshot_counters(struct engine *engine, const struct plan *plan, struct snapshot_sink sink);

/* Whether a table of `generation` is filling up. */
bool snapshot_is_due(const struct engine *engine, unsigned generation);
