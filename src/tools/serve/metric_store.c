#include "tools/serve/metric_store.h"

#include "consume/aggregates.h"

#include <stdlib.h>

/* For each metric, unless aggkeys is set. A key of a histogram makes a line for each bucket. */
enum { DEFAULT_LINES = 100000 };

/* No key can pass for it, since no key's label has this name. */
#define OVERFLOW_LABELS "overflow=\"true\""

/* For a vector on the heap. */
static void *grown(void *items, size_t count, size_t *capacity)
{
    if (count < *capacity)
        return items;
    *capacity = larger(2 * count, 8);
    return memory_resize(items, *capacity, sizeof(void *));
}

static void keep_series(struct metric *metric, struct series *series)
{
    metric->series.items = grown(metric->series.items, metric->series.count, &metric->series.capacity);
    metric->series.items[metric->series.count++] = series;
    table_insert(&metric->by_labels, series->labels, series->length, series);
    metric->room_used += series == metric->overflow ? 0 : room_of_key(series->length);
}

static struct series *new_series(const char *labels, size_t length)
{
    struct series *series = memory_allocate(1, sizeof *series + length + 1);
    series->length = length;
    memcpy(series->labels, labels, length);
    return series;
}

static void free_series(struct series *series)
{
    tally_free(&series->tally);
    free(series);
}

void metric_clear(struct metric *metric)
{
    VECTOR_EACH(series, &metric->series)
        free_series(*series);
    table_free(&metric->by_labels);
    metric->series.count = metric->room_used = 0;
    metric->overflow = NULL;
}

static void free_metrics(struct metrics *metrics)
{
    VECTOR_EACH(each, metrics) {
        struct metric *metric = *each;
        metric_clear(metric);
        free(metric->series.items);
        arena_free(&metric->arena);
        free(metric);
    }
    free(metrics->items);
    *metrics = (struct metrics){0};
}

/* A total without keys is there from the start, so that its first rise is seen. */
void metric_store_describe(struct metric_store *store, const struct metric_description *description)
{
    const struct metric_shape *shape = &description->shape;
    struct metric *metric = memory_allocate(1, sizeof *metric);
    metric->description = (struct metric_description){*shape, arena_string(&metric->arena, description->stem),
                                                      arena_string(&metric->arena, description->aggregation),
                                                      arena_string(&metric->arena, description->label_list)};
    metric->aggregation = (struct aggregation){.function = shape->function, .sums_values = shape->sums_values};
    memcpy(metric->aggregation.parameters, shape->parameters, sizeof shape->parameters);
    if (shape->type == METRIC_HISTOGRAM && shape->function != AGGREGATE_LQUANTIZE)
        metric->first_bucket = histogram_bucket_of(&metric->aggregation, 0);
    if (!shape->key_count && (shape->type != METRIC_GAUGE || shape->function == AGGREGATE_SUM))
        keep_series(metric, new_series("", 0));
    store->coming.items = grown(store->coming.items, store->coming.count, &store->coming.capacity);
    store->coming.items[store->coming.count++] = metric;
}

/* What a sum that rises and falls stands for goes on changing while no probe is on, and its script's state is gone. So
 * it starts afresh. */
static bool can_go_on(const struct metric_description *old, const struct metric_description *new)
{
    return string_equals(old->stem, new->stem) && string_equals(old->aggregation, new->aggregation) &&
           string_equals(old->label_list, new->label_list) &&
           memcmp(&old->shape, &new->shape, sizeof old->shape) == 0 &&
           (new->shape.type != METRIC_GAUGE || new->shape.function != AGGREGATE_SUM);
}

static uint64_t lines_of_a_key(const struct metric *metric)
{
    if (metric->description.shape.type != METRIC_HISTOGRAM)
        return 1;
    return histogram_bucket_count(&metric->aggregation) - metric->first_bucket + 2;
}

void metric_store_begin(struct metric_store *store, uint64_t most_keys)
{
    VECTOR_EACH(new, &store->coming) {
        uint64_t room = most_keys ?: larger(DEFAULT_LINES / lines_of_a_key(*new), 1);
        VECTOR_EACH(old, &store->metrics) {
            if (can_go_on(&(*old)->description, &(*new)->description)) {
                struct metric *unused = *new;
                *new = *old;
                *old = unused;
                break;
            }
        }
        (*new)->room = room;
    }
    free_metrics(&store->metrics);
    store->metrics = store->coming;
    store->coming = (struct metrics){0};
}

bool metric_update(struct metric *metric, const struct metric_update *update, const char *labels, size_t length,
                   uint64_t now)
{
    struct series *series = table_find(&metric->by_labels, labels, length);
    if (!series && metric->room_used < metric->room)
        keep_series(metric, series = new_series(labels, length));
    if (!series && !metric->overflow)
        keep_series(metric, metric->overflow = new_series(OVERFLOW_LABELS, strlen(OVERFLOW_LABELS)));
    series = series ?: metric->overflow;
    struct aggregate_delta delta = {&metric->aggregation, .bucket = update->bucket};
    memcpy(delta.words, update->words, sizeof delta.words);
    tally_add(&series->tally, &delta);
    series->updated = now;
    series->is_served = false;
    /* The empty bucket before the first negative one in use tells where that one starts. */
    if (metric->first_bucket && update->bucket <= metric->first_bucket &&
        histogram_bucket_value(&metric->aggregation, update->bucket) < 0)
        metric->first_bucket = update->bucket - (update->bucket > 0);
    return series != metric->overflow;
}

/* A sum that rises and falls would be wrong from then on, unless it is 0. */
static bool has_expired(const struct metric *metric, const struct series *series, uint64_t time)
{
    const struct metric_shape *shape = &metric->description.shape;
    return series->is_served && series->updated < time && shape->key_count && series != metric->overflow &&
           (shape->type != METRIC_GAUGE || shape->function != AGGREGATE_SUM || !series->tally.result);
}

static size_t expire(struct metric *metric, uint64_t time)
{
    size_t expired = 0;
    VECTOR_EACH(series, &metric->series)
        expired += has_expired(metric, *series, time);
    if (!expired)
        return 0;
    size_t count = metric->series.count;
    table_free(&metric->by_labels);
    metric->series.count = metric->room_used = 0;
    for (size_t index = 0; index < count; index++) {
        struct series *series = metric->series.items[index];
        if (has_expired(metric, series, time))
            free_series(series);
        else
            keep_series(metric, series);
    }
    return expired;
}

void metric_store_expire(struct metric_store *store, uint64_t time)
{
    VECTOR_EACH(metric, &store->metrics)
        store->expired += expire(*metric, time);
}

void metric_store_free(struct metric_store *store)
{
    free_metrics(&store->metrics);
    free_metrics(&store->coming);
}
