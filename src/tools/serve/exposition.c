#include "tools/serve/exposition.h"

void exposition_add_heading(struct text *out, const char *name, enum metric_type type, const char *help)
{
    static const char *const types[] = {"counter", "gauge", "histogram"};
    text_format(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, types[type]);
}

static void add_number(struct text *out, __int128 number)
{
    unsigned __int128 size = number < 0 ? -number : number;
    if (size > UINT64_MAX) {
        text_format(out, "%.17g", (double)number);
        return;
    }
    char room[MOST_DIGITS + 1];
    char *first = digits_of((uint64_t)size, 'd', room + sizeof room);
    if (number < 0)
        *--first = '-';
    text_append(out, first, room + sizeof room - first);
}

/* `bound` is the label of a bucket, or "". */
static void add_line(struct text *out, const char *name, const struct series *series, const char *bound, __int128 value)
{
    text_add(out, name);
    if (series->length || bound[0]) {
        text_add(out, "{");
        text_append(out, series->labels, series->length);
        text_add(out, series->length && bound[0] ? "," : "");
        text_add(out, bound);
        text_add(out, "}");
    }
    text_add(out, " ");
    add_number(out, value);
    text_add(out, "\n");
}

static __int128 value_of(const struct metric *metric, const struct series *series)
{
    enum aggregating_function function = metric->aggregation.function;
    return function == AGGREGATE_SUM ? series->tally.result : tally_result(&series->tally, function);
}

/* Prometheus would take a counter that fell for one that had started again from 0, and count all of it once more. So
 * a sum that negative values have lowered stays where it was, and a gauge has the difference. */
static void add_counter(struct text *out, const struct metric *metric, const char *name, struct arena *arena)
{
    bool has_fallen = false;
    VECTOR_EACH(each, &metric->series) {
        struct series *series = *each;
        __int128 value = value_of(metric, series);
        has_fallen |= value < series->highest;
        series->highest = value < series->highest ? series->highest : value;
        add_line(out, name, series, "", series->highest);
    }
    if (!has_fallen)
        return;
    const char *deficit = arena_format(arena, "%s_deficit", metric->description.stem);
    exposition_add_heading(out, deficit, METRIC_GAUGE, arena_format(arena, "How far the sum is below %s.", name));
    VECTOR_EACH(series, &metric->series)
        if (value_of(metric, *series) < (*series)->highest)
            add_line(out, deficit, *series, "", (*series)->highest - value_of(metric, *series));
}

/* The greatest integer in the bucket. */
static const char *bound_of(const struct aggregation *aggregation, uint32_t bucket, struct arena *arena)
{
    if (bucket + 1 == histogram_bucket_count(aggregation))
        return "le=\"+Inf\"";
    __int128 value = histogram_bucket_value(aggregation, bucket);
    bool is_mirrored = value < 0 && aggregation->function != AGGREGATE_LQUANTIZE;
    SCOPED(text_free) struct text number = {0};
    add_number(&number, is_mirrored ? value : histogram_bucket_value(aggregation, bucket + 1) - 1);
    return arena_format(arena, "le=\"%s\"", number.bytes);
}

/* Empty buckets are there too. Each counts all that are below it, so a sum over hosts is right only if every host has
 * every bucket above its first in use. */
static void add_histogram(struct text *out, const struct metric *metric, struct arena *arena)
{
    const char *stem = metric->description.stem;
    const char *bucket_name = arena_format(arena, "%s_bucket", stem);
    const char *sum_name = arena_format(arena, "%s_sum", stem);
    const char *count_name = arena_format(arena, "%s_count", stem);
    uint32_t count = histogram_bucket_count(&metric->aggregation);
    const char **bounds = ARENA_ARRAY(arena, const char *, count);
    for (uint32_t bucket = metric->first_bucket; bucket < count; bucket++)
        bounds[bucket] = bound_of(&metric->aggregation, bucket, arena);
    VECTOR_EACH(series, &metric->series) {
        __int128 total = 0;
        for (uint32_t bucket = metric->first_bucket; bucket < count; bucket++) {
            total += tally_bucket(&(*series)->tally, bucket);
            add_line(out, bucket_name, *series, bounds[bucket], total);
        }
        if (metric->aggregation.sums_values)
            add_line(out, sum_name, *series, "", (*series)->tally.result);
        add_line(out, count_name, *series, "", total);
    }
}

static void add_metric(struct text *out, const struct metric *metric)
{
    SCOPED(arena_free) struct arena arena = {0};
    const struct metric_description *description = &metric->description;
    enum metric_type type = description->shape.type;
    const char *name = arena_format(&arena, "%s%s", description->stem, type == METRIC_COUNTER ? "_total" : "");
    exposition_add_heading(out, name, type,
                           arena_format(&arena, "%s = %s()", description->aggregation,
                                        aggregating_function_name(description->shape.function)));
    if (type == METRIC_COUNTER)
        add_counter(out, metric, name, &arena);
    if (type == METRIC_HISTOGRAM)
        add_histogram(out, metric, &arena);
    VECTOR_EACH(series, &metric->series) {
        if (type == METRIC_GAUGE)
            add_line(out, name, *series, "", value_of(metric, *series));
        (*series)->is_served = true;
    }
}

void exposition_add_metrics(struct text *out, struct metric_store *store)
{
    VECTOR_EACH(metric, &store->metrics)
        add_metric(out, *metric);
}
