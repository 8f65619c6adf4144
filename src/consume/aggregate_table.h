/* Aggregations as they are shown: a row for each key, a column for each aggregation, and the order of the rows. */
#pragma once

#include "consume/tally.h"
#include "lang/options.h"

struct aggregate_column {
    const struct aggregation *aggregation;
    int64_t divisor;
};

struct aggregate_cell {
    const struct tally *tally; /* an empty one where the column lacks the row's key */
    long double rank;          /* what it sorts by: its result, or the weighted sum of a histogram */
    int64_t zeroes;            /* breaks ties between histograms: the count in the bucket of zero */
};

struct aggregate_row {
    struct value *keys;
    struct aggregate_cell *cells;
};

struct aggregate_table {
    struct aggregate_column *columns;
    struct aggregate_row *rows;
    size_t column_count, row_count, key_count;
    const struct aggregate_row *overflow; /* the last row, if that holds the values whose keys found no room; or NULL */
};

#define OVERFLOW_LABEL "[overflow]"

/* Each key of that row, whatever the aggregation's keys are: OVERFLOW_LABEL, as a string. */
extern const struct value overflow_key;

static inline bool value_is_overflow(const struct value *value)
{
    return value->field == overflow_key.field;
}

struct aggregate_cell aggregate_cell_of(const struct aggregation *aggregation, const struct tally *tally);
/* Obeys aggsortkey, aggsortkeypos, aggsortpos and aggsortrev. */
void aggregate_table_sort(struct aggregate_table *table, const struct options *options);
