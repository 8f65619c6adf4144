/* Distributions drawn with characters. */
#pragma once

#include "consume/aggregates.h"
#include "output/printer.h"

/* A newline, a heading, and a line for each bucket in use. */
void render_histogram(struct printer *printer, const struct aggregate_column *column, const struct tally *tally);

/* These take a table with keys, rows and one column. */
/* agghist, for any function but a histogram: a bar for each key. */
void render_bars(struct printer *printer, const struct aggregate_table *table);
/* aggpack, for histograms: a line for each key, with a character for each bucket. */
void render_packed(struct printer *printer, const struct aggregate_table *table);
