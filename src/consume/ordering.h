/* The order in which the rows of aggregations are shown. */
#pragma once

#include "consume/aggregates.h"

struct aggregate_cell ordering_cell(const struct aggregation *aggregation, const struct tally *tally);
/* Obeys aggsortkey, aggsortkeypos, aggsortpos and aggsortrev. */
void ordering_sort(struct aggregate_table *table, const struct options *options);
