/* Aggregations that are printed without a format. */
#pragma once

#include "consume/aggregates.h"
#include "output/printer.h"

void render_aggregation(struct printer *printer, const struct aggregate_table *table);
