/* Aggregations that are keyed by a stack go to the file of -o in the format that its extension names. A script that
 * has none, or shows them itself with printa(), may well be writing that format, and keeps its file. */
#pragma once

#include "consume/aggregates.h"
#include "output/pictures/picture.h"

/* A zeroed one exports nothing. */
struct stack_export {
    const char *path;
    picture_format *format;
    int descriptor;
    bool *takes; /* for each aggregation */
};

/* Opens `path`, which may be NULL, if there is something to export. What it holds stays until stack_export_write(). */
MUST_CHECK struct error *stack_export_open(const char *path, const struct aggregations *aggregations,
                                           const struct actions *actions, struct stack_export *out);
void stack_export_close(struct stack_export *export);

struct stack_source {
    const struct aggregations *aggregations;
    const struct aggregates *store;
    const struct options *options;
    struct namer namer;
    uint64_t losses;
    struct warner warner;
};

MUST_CHECK struct error *stack_export_write(const struct stack_export *export, const struct stack_source *source);
