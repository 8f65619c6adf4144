#include "tools/events/summary.h"

#include "managed/runtime.h"
#include "output/escape.h"
#include "output/json/json.h"
#include "tools/events/log.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_ROWS = 10000, SHOWN_ROWS = 25 };

/* A sum is EVENT_UNKNOWN unless each of its events had the figure. */
struct summary_row {
    enum event_kind kind;
    const char *language, *what, *place;
    int64_t count, pause, longest, freed_bytes, freed_objects, queued, most_waiting;
};

static const struct section {
    const char *key, *title, *what;
    enum event_fact fact;
} sections[] = {
    [EVENT_COLLECTION] = {"collections", "Collections", "generation", FACT_COLLECTIONS},
    [EVENT_FINALIZERS] = {"finalizers", "Finalizers", NULL, FACT_FINALIZERS},
    [EVENT_EXCEPTION] = {"exceptions", "Exceptions", "type", FACT_EXCEPTIONS},
    [EVENT_FAILED_LOAD] = {"failed_loads", "Failed loads", "name", FACT_FAILED_LOADS},
};

static void add_to(int64_t *sum, int64_t figure)
{
    if (*sum == EVENT_UNKNOWN || figure == EVENT_UNKNOWN || __builtin_add_overflow(*sum, figure, sum))
        *sum = EVENT_UNKNOWN;
}

static struct summary_row *row_for(struct event_summary *summary, struct summary_row wanted, bool must_fit)
{
    SCOPED(text_free) struct text key = {0};
    text_format(&key, "%d\n%s\n%s\n%s", wanted.kind, wanted.language, wanted.what, wanted.place ?: "");
    struct summary_row *row = table_get(&summary->by_key, key.bytes);
    if (row || (!must_fit && summary->rows.count >= MOST_ROWS))
        return row;
    wanted.what = arena_string(&summary->arena, wanted.what);
    wanted.place = wanted.place ? arena_string(&summary->arena, wanted.place) : NULL;
    row = arena_copy(&summary->arena, &wanted, sizeof wanted);
    table_put(&summary->by_key, &summary->arena, key.bytes, row);
    VECTOR_PUSH(&summary->arena, &summary->rows, row);
    return row;
}

void event_summary_add(struct event_summary *summary, const struct managed_event *event)
{
    SCOPED(arena_free) struct arena arena = {0};
    const char *what = event->kind == EVENT_FAILED_LOAD ? event->name : event->generation ?: event->type;
    struct summary_row wanted = {event->kind, event->language ?: "native", what ?: "", event_place(event, &arena),
                                 .most_waiting = EVENT_UNKNOWN};
    struct summary_row *row = row_for(summary, wanted, false);
    wanted.what = "[others]";
    wanted.place = NULL;
    row = row ?: row_for(summary, wanted, true);
    add_to(&row->count, event->kind == EVENT_FINALIZERS ? event->finalized : 1);
    add_to(&row->queued, event->queued);
    add_to(&row->pause, event->pause);
    add_to(&row->freed_bytes, event->freed_bytes);
    add_to(&row->freed_objects, event->freed_objects);
    row->longest = event->pause > row->longest ? event->pause : row->longest;
    row->most_waiting = event->waiting > row->most_waiting ? event->waiting : row->most_waiting;
}

static int compare_rows(const void *first, const void *second)
{
    const struct summary_row *mine = *(struct summary_row *const *)first;
    const struct summary_row *theirs = *(struct summary_row *const *)second;
    if (mine->count != theirs->count)
        return mine->count > theirs->count ? -1 : 1;
    return strcmp(mine->what, theirs->what) ?: strcmp(mine->place ?: "", theirs->place ?: "");
}

/* Whether there would have been events of the kind, had any happened. Any process may call dlopen(). */
static bool is_told(const struct run_runtimes *runtimes, enum event_kind kind)
{
    VECTOR_EACH(runtime, &runtimes->seen)
        if (run_runtimes_offer(runtimes, *runtime, sections[kind].fact) && !runtimes->has_failed)
            return true;
    return kind == EVENT_FAILED_LOAD && !runtimes->has_failed;
}

static bool has_rows(const struct event_summary *summary, enum event_kind kind)
{
    VECTOR_EACH(row, &summary->rows)
        if ((*row)->kind == kind)
            return true;
    return false;
}

static void add_json_row(struct json *json, const struct summary_row *row)
{
    json_open_object(json, NULL);
    json_string(json, "runtime", row->language);
    if (sections[row->kind].what)
        json_string(json, sections[row->kind].what, row->what);
    event_add_figure(json, row->kind == EVENT_FINALIZERS ? "run" : "count", row->count);
    if (row->kind == EVENT_COLLECTION) {
        event_add_figure(json, "pause_ns", row->pause);
        event_add_figure(json, "longest_pause_ns", row->longest);
        event_add_figure(json, "freed_bytes", row->freed_bytes);
        event_add_figure(json, "freed_objects", row->freed_objects);
    } else if (row->kind == EVENT_FINALIZERS) {
        event_add_figure(json, "queued", row->queued);
        event_add_figure(json, "most_waiting", row->most_waiting);
    } else {
        json_string(json, "place", row->place);
    }
    json_close_object(json);
}

static void write_json(const struct event_summary *summary, const struct run_runtimes *runtimes, struct text *out)
{
    struct json json = {.text = out};
    json_open_object(&json, NULL);
    json_integer(&json, "version", EVENTS_FORMAT_VERSION);
    json_string(&json, "event", "summary");
    for (enum event_kind kind = 0; kind < COUNT_OF(sections); kind++) {
        if (!has_rows(summary, kind) && !(runtimes->kinds >> kind & 1 && is_told(runtimes, kind))) {
            json_string(&json, sections[kind].key, NULL);
            continue;
        }
        json_open_array(&json, sections[kind].key);
        VECTOR_EACH(row, &summary->rows)
            if ((*row)->kind == kind)
                add_json_row(&json, *row);
        json_close_array(&json);
    }
    json_open_array(&json, "not_told");
    VECTOR_EACH(lack, &runtimes->lacks)
        json_string(&json, NULL, *lack);
    json_close_array(&json);
    json_unsigned(&json, "dropped", runtimes->losses + runtimes->run->losses);
    json_close_object(&json);
    text_add(out, "\n");
}

static void describe_row(const struct summary_row *row, struct text *out, struct arena *arena)
{
    if (row->kind == EVENT_FINALIZERS) {
        text_format(out, "%10s  %-6s  ", "", row->language);
        event_add_finalizers(out, row->queued, row->count, row->most_waiting);
        return;
    }
    text_format(out, "%10" PRId64 "  %-6s  %s", row->count, row->language, row->what);
    if (row->kind == EVENT_COLLECTION && row->pause != EVENT_UNKNOWN)
        text_format(out, ", paused %s in all and at most %s", event_duration(row->pause, arena),
                    event_duration(row->longest, arena));
    if (row->freed_bytes != EVENT_UNKNOWN)
        text_format(out, ", freed %s", event_bytes(row->freed_bytes, arena));
    if (row->freed_objects != EVENT_UNKNOWN)
        text_format(out, ", freed %" PRId64 " object%s", row->freed_objects, row->freed_objects == 1 ? "" : "s");
    if (row->place)
        text_format(out, "%s%s", row->kind == EVENT_EXCEPTION ? " in " : ", asked for by ", row->place);
}

static void write_section(const struct event_summary *summary, enum event_kind kind, struct text *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    size_t count = 0;
    VECTOR_EACH(row, &summary->rows) {
        if ((*row)->kind != kind || ++count > SHOWN_ROWS)
            continue;
        SCOPED(text_free) struct text line = {0};
        describe_row(*row, &line, &arena);
        escape_for_line(out, line.bytes, line.length);
        text_add(out, "\n");
    }
    if (count > SHOWN_ROWS)
        text_format(out, "%10s  and %zu rarer ones, which --json lists\n", "", count - SHOWN_ROWS);
}

void event_summary_write(struct event_summary *summary, const struct run_runtimes *runtimes, bool is_json,
                         struct text *out)
{
    if (summary->rows.items)
        qsort((void *)summary->rows.items, summary->rows.count, sizeof(void *), compare_rows);
    if (is_json) {
        write_json(summary, runtimes, out);
        return;
    }
    for (enum event_kind kind = 0; kind < COUNT_OF(sections); kind++) {
        if (!(runtimes->kinds >> kind & 1))
            continue;
        text_format(out, "\n%s%s\n", sections[kind].title,
                    has_rows(summary, kind)   ? ""
                    : is_told(runtimes, kind) ? ": none"
                                              : ": not known");
        write_section(summary, kind, out);
    }
    uint64_t losses = runtimes->losses + runtimes->run->losses;
    text_add(out, runtimes->lacks.count || losses ? "\nMissing\n" : "");
    VECTOR_EACH(lack, &runtimes->lacks) {
        text_add(out, "  ");
        escape_for_line(out, *lack, strlen(*lack));
        text_add(out, "\n");
    }
    if (losses)
        text_format(out, "  %" PRIu64 " records were dropped, so the counts are too low\n", losses);
}
