#include "consume/aggregation_snapshot.h"

#include <string.h>

static struct rt_table *table_of(const struct engine *engine, uint64_t lane, unsigned generation)
{
    return (struct rt_table *)(engine->tables + (2 * lane + generation) * engine->layout.table_stride);
}

static void take_slots(uint8_t *slots, const struct compilation *compilation, struct snapshot_sink sink)
{
    VECTOR_EACH(aggregation, &compilation->program->aggregations) {
        const struct slot_range *range = &compilation->storage.slots[(*aggregation)->index];
        for (uint32_t bucket = 0; bucket < range->count; bucket++) {
            uint8_t *slot = slots + range->offset + (size_t)bucket * SLOT_SIZE;
            struct aggregate_delta delta = {.aggregation = *aggregation, .key = (const uint8_t *)"", .bucket = bucket};
            memcpy(delta.words, slot, SLOT_SIZE);
            if (delta.words[0]) {
                sink.take(sink.context, &delta);
                memset(slot, 0, SLOT_SIZE);
            }
        }
    }
}

/* Passes over room that was reserved and never used: the table was full, or the thread died. */
static const struct rt_entry *next_entry(struct cursor *entries)
{
    while (entries->left >= sizeof(struct rt_entry) && !((const struct rt_entry *)entries->next)->key_size)
        cursor_take(entries, sizeof(uint64_t));
    return cursor_take(entries, sizeof(struct rt_entry));
}

/* The entries are a private copy. */
static uint64_t take_entries(struct cursor entries, const struct aggregations *aggregations, struct snapshot_sink sink)
{
    for (const struct rt_entry *entry; (entry = next_entry(&entries));) {
        union rt_key_head head = {.word = cursor_integer(&entries, sizeof head)};
        struct aggregate_delta delta = {.key_size = entry->key_size - sizeof head, .bucket = head.bucket};
        delta.key = cursor_take(&entries, delta.key_size);
        if (!delta.key || delta.key_size % sizeof(uint64_t) || head.aggregation >= aggregations->count)
            return 1;
        delta.aggregation = aggregations->items[head.aggregation];
        memcpy(delta.words, entry->words, sizeof delta.words);
        if (delta.words[0])
            sink.take(sink.context, &delta);
    }
    return 0;
}

uint64_t snapshot_generation(const struct engine *engine, const struct compilation *compilation, unsigned generation,
                             struct snapshot_sink sink)
{
    const struct layout *layout = &engine->layout;
    uint64_t damaged = 0;
    for (uint64_t lane = 0; lane < layout->lane_count; lane++) {
        for (uint64_t level = 0; layout->slots_size && level < layout_levels_used(layout, engine->memory, lane);
             level++) {
            uint8_t *scratch = engine->memory + layout_scratch(layout, lane, level);
            if (((const struct rt_scratch *)scratch)->sequence)
                take_slots(scratch + layout->slots_offset + generation * layout->slots_size, compilation, sink);
        }
        struct rt_table *table = table_of(engine, lane, generation);
        uint64_t used = smaller(table->used, layout->table_size - layout_entries(layout));
        if (used == 0)
            continue;
        SCOPED(memory_release) uint8_t *copy = memory_resize(NULL, used, 1);
        memcpy(copy, (uint8_t *)table + layout_entries(layout), used);
        memset(table, 0, layout_entries(layout) + used);
        damaged += take_entries(cursor_over(copy, used), &compilation->program->aggregations, sink);
    }
    return damaged;
}

static void take_count(void *context, const struct aggregation *aggregation, const struct text *key, uint64_t count)
{
    const struct snapshot_sink *sink = context;
    const struct aggregate_delta delta = {.aggregation = aggregation,
                                          .key = (const uint8_t *)text_string(key),
                                          .key_size = key->length,
                                          .words = {count}};
    sink->take(sink->context, &delta);
}

void snapshot_counters(struct engine *engine, const struct plan *plan, struct snapshot_sink sink)
{
    site_counters_take(&engine->counters, plan, take_count, &sink);
}

bool snapshot_is_due(const struct engine *engine, unsigned generation)
{
    for (uint64_t lane = 0; lane < engine->layout.lane_count; lane++)
        if (table_of(engine, lane, generation)->used > engine->layout.table_size / 4)
            return true;
    return false;
}
