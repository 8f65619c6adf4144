/* The values of the metrics, by their labels. Keys that read the same share a series, so none is served twice. */
#pragma once

#include "base/table.h"
#include "tools/serve/metric.h"

struct series {
    struct tally tally;
    __int128 highest; /* that a sum has been served as */
    uint64_t updated;
    bool is_served; /* since then */
    size_t length;
    char labels[];
};

struct metric {
    struct metric_description description;
    struct aggregation aggregation; /* as much of it as a tally needs */
    struct {
        VECTOR_OF(struct series *);
    } series; /* on the heap, the oldest first */
    struct table by_labels;
    struct series *overflow; /* which is among them; or NULL */
    uint64_t room, room_used;
    uint32_t first_bucket; /* those before it are for negative values, and empty */
    uint64_t told_of_overflow;
    struct arena arena;
};

struct metrics {
    VECTOR_OF(struct metric *); /* on the heap */
};

/* A zeroed one is empty. */
struct metric_store {
    struct metrics metrics;
    struct metrics coming;
    uint64_t expired;
};

/* These two replace the metrics. One that is described as before keeps its values. `most_keys` is the option aggkeys.
 */
void metric_store_describe(struct metric_store *store, const struct metric_description *description);
void metric_store_begin(struct metric_store *store, uint64_t most_keys);

/* False if the update went to the overflow series. */
bool metric_update(struct metric *metric, const struct metric_update *update, const char *labels, size_t length,
                   uint64_t now);
void metric_clear(struct metric *metric);
/* Frees the series that were last updated before that time, unless their values have never been served. */
void metric_store_expire(struct metric_store *store, uint64_t time);
void metric_store_free(struct metric_store *store);
