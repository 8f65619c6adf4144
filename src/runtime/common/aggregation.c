/* Aggregations. Probes keep only what has happened since the tracer last looked: it switches the generation, waits
 * for the firings under way, and empties the other half at leisure. Nothing is ever removed in probe context.
 *
 * An aggregation without keys has slots in each frame. The others share the lane's hash table, in which each bucket of
 * a histogram is an entry of its own, so that the empty ones cost nothing. */
#include "runtime/buckets.h"
#include "runtime/runtime.h"

extern u8 rt_tables[];

enum { LONGEST_CHAIN = 16 };

RT_INLINE void add_square(u64 *words, s64 value)
{
    u64 size = bucket_magnitude(value);
    u64 low = (u32)size;
    u64 high = size >> 32;
    u64 middle = low * high;
    u64 square = low * low + (middle << 33);
    words[3] +=
        high * high + (middle >> 31) + bucket_below(square, low * low) + bucket_below(words[2] + square, square);
    words[2] += square;
}

RT_INLINE void combine(u64 *words, u64 combiner, s64 value)
{
    if (combiner == RT_COMBINE_SUM || combiner == RT_COMBINE_SQUARES)
        words[1] += value;
    else if (!words[0] || (combiner == RT_COMBINE_MIN ? value < (s64)words[1] : value > (s64)words[1]))
        words[1] = value;
    if (combiner == RT_COMBINE_SQUARES)
        add_square(words, value);
    words[0]++;
}

/* `slot` is in bytes, from the first. */
u64 rt_aggregate_slot(u64 frame, u64 slot, u64 combiner, s64 value)
{
    u64 slots = frame + RT_CONSTANT(slots_offset) + rt_frame(frame)->generation * RT_CONSTANT(slots_size);
    combine(rt_at(slots + slot), combiner, value);
    return 0;
}

struct key {
    u64 start, hash, table, entry, differs;
};

RT_LOOP(hash_word, struct key)
{
    u64 hash = (state->hash ^ *(u64 *)rt_at(state->start + 8 * index)) * 0x9e3779b97f4a7c15;
    state->hash = hash ^ hash >> 29;
    return true;
}

/* The table has room for the largest entry after its end. */
RT_INLINE void *in_table(u8 *table, u64 offset)
{
    RT_PIN(offset);
    return offset < RT_CONSTANT(table_size) ? table + offset : table;
}

RT_LOOP(compare_word, struct key)
{
    u32 table_index = state->table;
    u8 *table = helper_lookup(rt_tables, &table_index);
    state->differs = !table || *(u64 *)in_table(table, state->entry + sizeof(struct rt_entry) + 8 * index) !=
                                   *(u64 *)rt_at(state->start + 8 * index);
    return !state->differs;
}

/* The first entry in the chain with the key's hash, or 0. */
RT_INLINE u64 find_entry(u8 *table, u64 offset, u64 hash)
{
    for (unsigned step = 0; offset && step < LONGEST_CHAIN; step++) {
        const struct rt_entry *entry = in_table(table, offset);
        if (entry->hash == hash)
            return offset;
        offset = entry->next;
    }
    return 0;
}

/* A firing that nests here may unlink this entry from its chain. It is still counted, as the tracer follows no chains.
 */
RT_INLINE u64 add_entry(u8 *table, u32 *chain, const struct key *key, u64 size)
{
    u64 entry_size = sizeof(struct rt_entry) + size;
    u64 start = sizeof(struct rt_table) + sizeof(u32) * (RT_CONSTANT(chain_mask) + 1);
    u64 offset = start + __sync_fetch_and_add(&((struct rt_table *)table)->used, entry_size);
    if (offset + entry_size > RT_CONSTANT(table_size))
        return 0;
    struct rt_entry *entry = in_table(table, offset);
    entry->next = *chain;
    entry->key_size = size;
    entry->hash = key->hash;
    size &= RT_CONSTANT(record_mask);
    RT_PIN(size);
    helper_copy(entry + 1, size, rt_at(key->start));
    RT_READ(*chain) = offset;
    return offset;
}

/* The key lies from `start` to `end`, and begins with an rt_key_head. */
u64 rt_aggregate(u64 frame, u64 start, u64 end, u64 combiner, s64 value)
{
    const struct rt_frame *firing = rt_frame(frame);
    u32 table_index = 2 * firing->lane_index + firing->generation;
    u8 *table = helper_lookup(rt_tables, &table_index);
    if (!table)
        return rt_drop(frame, RT_DROP_AGGREGATION);
    ((union rt_key_head *)rt_at(start))->level = firing->level;

    u64 size = end - start;
    struct key *key = rt_loop_state(frame);
    *key = (struct key){.start = start, .hash = size, .table = table_index, .differs = true};
    rt_repeat(size / 8, hash_word, key);
    u32 *chain = in_table(table, sizeof(struct rt_table) + sizeof(u32) * (key->hash >> 32 & RT_CONSTANT(chain_mask)));
    key->entry = find_entry(table, *chain, key->hash);
    if (RT_READ(key->entry))
        rt_repeat(size / 8, compare_word, key);
    if (key->differs)
        key->entry = add_entry(table, chain, key, size);
    if (!RT_READ(key->entry))
        return rt_drop(frame, RT_DROP_AGGREGATION);
    combine(((struct rt_entry *)in_table(table, key->entry))->words, combiner, value);
    return 0;
}

u64 rt_quantize_bucket(s64 value)
{
    return quantize_bucket(value);
}

u64 rt_lquantize_bucket(s64 value, s64 from, s64 to, s64 step)
{
    return lquantize_bucket(value, from, to, step);
}

u64 rt_llquantize_bucket(s64 value, s64 factor, s64 low, s64 high, s64 steps)
{
    return llquantize_bucket(value, factor, low, high, steps);
}
