/* Prints values by a format, for printf() and printa(). The format must have passed format_check() with the fields of
 * these values. */
#pragma once

#include "consume/aggregates.h"
#include "lang/format.h"
#include "output/printer.h"

void render_printf(struct printer *printer, const struct format *format, const struct value *arguments);
/* Once for each row. Each %@ conversion takes the next column, or the last one again. */
void render_printa(struct printer *printer, const struct format *format, const struct aggregate_table *table);
