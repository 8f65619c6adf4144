#pragma once

#include "consume/aggregates.h"
#include "output/page.h"

/* Aggregations that are printed without a format. */
void render_aggregation(struct page *page, const struct aggregate_table *table);
