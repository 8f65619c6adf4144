/* What -x oformat=json prints: one JSON object on each line, with a "type". Each of these appends to the page. */
#pragma once

#include "consume/aggregates.h"
#include "output/json/json.h"
#include "output/page.h"

void json_lines_header(struct page *page);

/* A firing is put together in `line`, since an action can flush the page or fail meanwhile. */
void json_lines_begin_firing(struct json *line, const struct firing *firing);
/* trace(), tracemem(), print() or printf(). */
void json_lines_action(struct json *line, const struct page *page, const struct performed_action *performed);
void json_lines_printa(struct json *line, const struct page *page, const struct action *action,
                       const struct aggregate_table *table);
void json_lines_end_firing(struct json *line, struct page *page);

/* For one that is left at the end. */
void json_lines_aggregation(struct page *page, const struct aggregate_table *table);

/* `cpu` is negative for a kind that is not counted by CPU. */
void json_lines_drop(struct page *page, const char *kind, uint64_t count, int cpu, const char *message);
void json_lines_error(struct page *page, const struct probe *probe, uint64_t timestamp, const char *message);
