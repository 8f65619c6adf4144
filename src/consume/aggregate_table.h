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
};

struct aggregate_cell aggregate_cell_of(const struct aggregation *aggregation, const struct tally *tally);
/* Obeys aggsortkey, aggsortkeypos, aggsortpos and aggsortrev. */
void aggregate_table_sort(struct aggregate_table *table, const struct options *options);
