/* An aggregation as a metric of Prometheus's: its name, its type and its labels. */
#pragma once

#include "consume/aggregate_table.h"
#include "output/printer.h"

/* What the names of Fathom's own metrics start with. */
#define OWN_METRIC "fathom_self_"

enum metric_type { METRIC_COUNTER, METRIC_GAUGE, METRIC_HISTOGRAM };

/* It has no padding, so its bytes compare. */
struct metric_shape {
    int64_t parameters[4];
    enum aggregating_function function;
    enum metric_type type;
    uint32_t key_count, sums_values;
};

struct metric_description {
    struct metric_shape shape;
    const char *stem;        /* of its names, which for a counter add _total */
    const char *aggregation; /* with its @ */
    const char *label_list;  /* the names, with commas between them */
    struct strings labels;   /* not sent to the server */
};

/* One delta of a metric, as a worker sends it. */
struct metric_update {
    uint32_t metric, bucket;
    uint64_t words[4];
};

/* One for each aggregation. Fails if two would have the same name. */
MUST_CHECK struct error *metrics_describe(const struct aggregations *aggregations, struct arena *arena,
                                          struct metric_description **out);

/* Appends name="value" for each key, with commas between them. `printer` is for its namer, and as room. False if the
 * key is damaged. */
bool metric_add_labels(const struct metric_description *metric, const struct aggregate_delta *delta,
                       struct printer *printer, struct text *out);
