#include "tools/truss/summary.h"

#include "base/order.h"
#include "base/table.h"
#include "output/json/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { FORMAT_VERSION = 1 };
enum { CALLS, ERRORS, TIME, COLUMNS };

static const char *const columns[] = {"@calls", "@errors", "@nanoseconds"};

struct total {
    const char *call;
    uint64_t figures[COLUMNS];
};

struct totals {
    VECTOR_OF(struct total *);
};

static int compare_totals(const void *first, const void *second)
{
    const struct total *mine = *(struct total *const *)first;
    const struct total *theirs = *(struct total *const *)second;
    return compare_numbers(theirs->figures[TIME], mine->figures[TIME]) ?: strcmp(mine->call, theirs->call);
}

static struct totals gather(struct script_run *run)
{
    struct totals totals = {0};
    struct table by_call = {0};
    for (size_t column = 0; column < COLUMNS; column++) {
        const struct aggregate_table table = trace_aggregation(run->trace, columns[column], &run->arena);
        for (const struct aggregate_row *row = table.rows; row && row < table.rows + table.row_count; row++) {
            struct total **total =
                (struct total **)table_slot(&by_call, &run->arena, row->keys->bytes, row->keys->length);
            if (!*total) {
                *total = ARENA_NEW(&run->arena, struct total);
                (*total)->call = arena_copy(&run->arena, row->keys->bytes, row->keys->length);
                VECTOR_PUSH(&run->arena, &totals, *total);
            }
            (*total)->figures[column] = column == TIME ? (uint64_t)row->cells->tally->result : row->cells->tally->count;
        }
    }
    if (totals.items)
        qsort(totals.items, totals.count, sizeof(void *), compare_totals);
    return totals;
}

static void add_row(struct text *out, const struct total *total)
{
    text_format(out, "%-24s %12" PRIu64 " %10" PRIu64 " %14.6f\n", total->call, total->figures[CALLS],
                total->figures[ERRORS], (double)total->figures[TIME] / 1e9);
}

static void write_json(struct text *out, const struct totals *totals, uint64_t losses)
{
    struct json json = {out};
    json_open_object(&json, NULL);
    json_integer(&json, "version", FORMAT_VERSION);
    json_unsigned(&json, "losses", losses);
    json_open_array(&json, "summary");
    VECTOR_EACH(total, totals) {
        json_open_object(&json, NULL);
        json_string(&json, "call", (*total)->call);
        for (size_t column = 0; column < COLUMNS; column++)
            json_unsigned(&json, columns[column] + 1, (*total)->figures[column]);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
    text_add(out, "\n");
}

uint64_t summary_write(struct script_run *run, const struct truss_plan *plan, struct text *out)
{
    const struct totals all = gather(run);
    struct totals shown = {0};
    struct total sum = {"total"};
    uint64_t calls = 0;
    VECTOR_EACH(total, &all) {
        calls += (*total)->figures[CALLS];
        if (plan->only_failures && !(*total)->figures[ERRORS])
            continue;
        VECTOR_PUSH(&run->arena, &shown, *total);
        for (size_t column = 0; column < COLUMNS; column++)
            sum.figures[column] += (*total)->figures[column];
    }
    if (plan->is_json) {
        write_json(out, &shown, run->losses);
        return calls;
    }
    text_format(out, "%-24s %12s %10s %14s\n", "CALL", "CALLS", "ERRORS", "SECONDS");
    VECTOR_EACH(total, &shown)
        add_row(out, *total);
    add_row(out, &sum);
    if (run->losses)
        text_format(out, "Incomplete: there were %" PRIu64 " drops\n", run->losses);
    return calls;
}
