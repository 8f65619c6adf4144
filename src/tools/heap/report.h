/* What `fathom heap` can be asked about one type or one object. Each report is written as text, which is safe to show
 * on a terminal, or as members of a JSON object that is open. */
#pragma once

#include "output/json/json.h"
#include "tools/heap/analysis.h"

struct heap_report {
    struct heap_analysis *analysis;
    size_t most_rows;  /* or 0 for all */
    struct text *text; /* one of these two */
    struct json *json;
};

/* A type may be named without its package, if no other has the rest of that name. */
MUST_CHECK struct error *heap_find_type(const struct heap_analysis *analysis, const char *name, uint32_t *out);

/* The chains that hold a type's objects, by root. */
void heap_report_paths(const struct heap_report *report, uint32_t type);
/* The links of a chain: as lines, or as an array. */
void heap_report_links(const struct heap_report *report, const struct chain *chain);

void heap_report_layout(const struct heap_report *report, uint32_t type);
/* The address may be of any of the object's bytes. */
MUST_CHECK struct error *heap_report_object(const struct heap_report *report, uint64_t address);
