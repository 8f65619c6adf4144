/* What -x oformat=json prints: one JSON object on each line, with a "type". Each of these appends to the printer. */
#pragma once

#include "consume/aggregates.h"
#include "output/json/json.h"
#include "output/json/named_records.h"
#include "output/printer.h"

void json_lines_header(struct printer *printer);

/* A firing is put together in `line`, since an action can flush the printer or fail meanwhile. */
void json_lines_begin_firing(struct json *line, const struct firing *firing);
/* trace(), tracemem(), print() or printf(). */
void json_lines_action(struct json *line, const struct printer *printer, const struct performed_action *performed);
void json_lines_printa(struct json *line, const struct printer *printer, const struct action *action,
                       const struct aggregate_table *table);
void json_lines_end_firing(struct json *line, struct printer *printer);

/* A line for a printf(), or for each row of a printa(), if `records` has its format. */
void json_lines_named_printf(struct printer *printer, const struct named_records *records, uint64_t timestamp,
                             const struct performed_action *performed);
void json_lines_named_rows(struct printer *printer, const struct named_records *records, uint64_t timestamp,
                           const struct action *action, const struct aggregate_table *table);

/* For one that is left at the end. */
void json_lines_aggregation(struct printer *printer, const struct aggregate_table *table);

/* `cpu` is negative for a kind that is not counted by CPU. */
void json_lines_drop(struct printer *printer, const char *kind, uint64_t count, int cpu, const char *message);
void json_lines_gap(struct printer *printer, const struct record_gap *gap);
void json_lines_error(struct printer *printer, const struct probe *probe, uint64_t timestamp, const char *message);
