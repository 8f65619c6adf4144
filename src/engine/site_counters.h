/* A site whose clauses do nothing but count, under keys that are the same at each firing, need not run them. It adds
 * one to a counter of its own, and the tracer adds what the counters have gained to the aggregations. */
#pragma once

#include "engine/plan.h"

struct site_counter {
    struct enabled_probes probes;
    uint64_t taken; /* its sum over all CPUs, when that was last taken */
};

struct site_counters {
    VECTOR_OF(struct site_counter);
    const uint8_t *rows; /* one for each CPU, with a word for each counter */
    uint64_t row_count, stride;
};

/* Gives a counter to each of the instructions that needs no more. It leaves `rows` to the caller. */
void site_counters_assign(struct site_counters *counters, const struct plan *plan, uint64_t cpus,
                          struct probed_instructions *instructions, struct arena *arena);

/* `key` is as in struct rt_entry, without its head. */
typedef void counted_function(void *context, const struct aggregation *aggregation, const struct text *key,
                              uint64_t count);

/* Hands over what has been counted since the last time. */
void site_counters_take(struct site_counters *counters, const struct plan *plan, counted_function *take, void *context);
