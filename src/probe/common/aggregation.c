/* Aggregations. Probes keep only what has happened since the tracer last looked: it switches the generation, waits
 * for the firings under way, and empties the other half at leisure. Nothing is ever removed in probe context.
 *
 * An aggregation without keys has slots in each scratch area. The others share the lane's hash table, in which each
 * bucket of a histogram is an entry of its own, so that the empty ones cost nothing. */
#include "probe/buckets.h"
#include "probe/runtime.h"

extern u8 rt_tables[];

/* A key of up to SHORT_WORDS words is hashed and compared in line, and only the rest of it in a loop. */
enum { LONGEST_CHAIN = 16, SHORT_WORDS = 4 };

struct wide {
    u64 low, high;
};

RT_INLINE struct wide square_of(s64 value)
{
    u64 size = bucket_magnitude(value);
    u64 low = (u32)size;
    u64 high = size >> 32;
    u64 middle = low * high;
    u64 square = low * low + (middle << 33);
    return (struct wide){square, high * high + (middle >> 31) + bucket_below(square, low * low)};
}

RT_INLINE void add_square(u64 *words, s64 value)
{
    struct wide square = square_of(value);
    words[3] += square.high + bucket_below(words[2] + square.low, square.low);
    words[2] += square.low;
}

RT_INLINE bool keeps_extreme(u64 combiner)
{
    return combiner == RT_COMBINE_MIN || combiner == RT_COMBINE_MAX;
}

RT_INLINE void combine(u64 *words, u64 combiner, s64 value)
{
    if (!keeps_extreme(combiner))
        words[1] += value;
    else if (!words[0] || (combiner == RT_COMBINE_MIN ? value < (s64)words[1] : value > (s64)words[1]))
        words[1] = value;
    if (combiner == RT_COMBINE_SQUARES)
        add_square(words, value);
    words[0]++;
}

/* A thousand threads that are preempted in probes hold as many scratch areas, and would each add every key anew. So in
 * a process, all but the first few share their entries. The kernel's verifier never reaches this loop. */
RT_INLINE void combine_atomically(u64 *words, u64 combiner, s64 value)
{
    if (!keeps_extreme(combiner) && value)
        __sync_fetch_and_add(&words[1], value);
    else if (keeps_extreme(combiner))
        for (s64 old; old = (s64)RT_READ(words[1]), combiner == RT_COMBINE_MIN ? value < old : value > old;)
            __sync_val_compare_and_swap(&words[1], old, value);
    if (combiner == RT_COMBINE_SQUARES) {
        struct wide square = square_of(value);
        u64 sum = __sync_fetch_and_add(&words[2], square.low) + square.low;
        __sync_fetch_and_add(&words[3], square.high + bucket_below(sum, square.low));
    }
    __sync_fetch_and_add(&words[0], 1);
}

RT_INLINE bool shares_entries(const struct rt_scratch *firing)
{
    return RT_CONSTANT(shares_entries) && firing->level >= RT_PRIVATE_LEVELS;
}

/* `slot` is in bytes, from the first. */
u64 rt_aggregate_slot(u64 scratch, u64 slot, u64 combiner, s64 value)
{
    u64 slots = scratch + RT_CONSTANT(slots_offset) + rt_scratch(scratch)->generation * RT_CONSTANT(slots_size);
    combine(rt_at(slots + slot), combiner, value);
    return 0;
}

RT_INLINE u64 mix(u64 hash, u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

RT_INLINE u8 *table_of(const struct rt_scratch *firing)
{
    return rt_element(rt_tables, 2 * firing->lane_index + firing->generation, 2 * RT_CONSTANT(lane_count),
                      RT_CONSTANT(table_stride));
}

/* The table has room for the largest entry after its end. */
RT_INLINE void *in_table(u8 *table, u64 offset)
{
    RT_PIN(offset);
    return RT_SELDOM(offset >= RT_CONSTANT(table_size)) ? table : table + offset;
}

RT_INLINE u32 *chain_of(u8 *table, u64 hash)
{
    return in_table(table, sizeof(struct rt_table) + sizeof(u32) * (hash >> 32 & RT_CONSTANT(chain_mask)));
}

/* The words of a key after the first SHORT_WORDS. */
struct rest {
    u64 scratch, start, entry, result;
};

RT_LOOP(hash_word, struct rest)
{
    state->result = mix(state->result, *(u64 *)rt_at(state->start + 8 * (SHORT_WORDS + index)));
    return true;
}

RT_COLD u64 rt_hash_rest(u64 scratch, u64 start, u64 size, u64 hash)
{
    struct rest *rest = rt_loop_state(scratch);
    *rest = (struct rest){.start = start, .result = hash};
    rt_repeat(size / 8 - SHORT_WORDS, hash_word, rest);
    return rest->result;
}

RT_LOOP(compare_word, struct rest)
{
    u8 *table = table_of(rt_scratch(state->scratch));
    index += SHORT_WORDS;
    state->result = !table || *(u64 *)in_table(table, state->entry + sizeof(struct rt_entry) + 8 * index) !=
                                  *(u64 *)rt_at(state->start + 8 * index);
    return !state->result;
}

RT_COLD u64 rt_rest_differs(u64 scratch, u64 start, u64 size, u64 entry)
{
    struct rest *rest = rt_loop_state(scratch);
    *rest = (struct rest){scratch, start, entry, 0};
    rt_repeat(size / 8 - SHORT_WORDS, compare_word, rest);
    return rest->result;
}

/* Runs a statement for each of a key's first words. */
#define EACH_SHORT_WORD(size, statement)                                                                               \
    _Pragma("unroll") for (u64 index = 0; index < SHORT_WORDS; index++) if (!index || 8 * index < (size)) statement

RT_INLINE u64 hash_key(u64 scratch, u64 start, u64 size)
{
    const u64 *words = rt_at(start);
    u64 hash = size;
    EACH_SHORT_WORD(size, hash = mix(hash, words[index]));
    return size > 8 * SHORT_WORDS ? rt_hash_rest(scratch, start, size, hash) : hash;
}

RT_INLINE bool holds_key(u64 scratch, u8 *table, u64 entry, u64 start, u64 size)
{
    const u64 *mine = rt_at(start);
    const u64 *its = (u64 *)((struct rt_entry *)in_table(table, entry) + 1);
    u64 differences = 0;
    EACH_SHORT_WORD(size, differences |= mine[index] ^ its[index]);
    return !differences && (size <= 8 * SHORT_WORDS || !rt_rest_differs(scratch, start, size, entry));
}

/* The first entry in the chain with that hash, or 0. */
RT_COLD u64 rt_find_entry(u64 scratch, u64 offset, u64 hash)
{
    u8 *table = table_of(rt_scratch(scratch));
    for (unsigned step = 0; table && offset && step < LONGEST_CHAIN; step++) {
        const struct rt_entry *entry = in_table(table, offset);
        if (entry->hash == hash)
            return offset;
        offset = entry->next;
    }
    return 0;
}

/* A firing that nests here may unlink this entry from its chain. It is still counted, as the tracer follows no chains.
 * Without room, it counts a drop and gives 0. */
RT_COLD u64 rt_add_entry(u64 scratch, u64 start, u64 size, u64 hash, u64 extreme)
{
    u8 *table = table_of(rt_scratch(scratch));
    if (!table)
        return 0;
    u64 entry_size = sizeof(struct rt_entry) + size;
    u64 offset = sizeof(struct rt_table) + sizeof(u32) * (RT_CONSTANT(chain_mask) + 1) +
                 __sync_fetch_and_add(&((struct rt_table *)table)->used, entry_size);
    if (offset + entry_size > RT_CONSTANT(table_size))
        return rt_drop(scratch, RT_DROP_AGGREGATION);
    struct rt_entry *entry = in_table(table, offset);
    u32 *chain = chain_of(table, hash);
    RT_READ(entry->key_size) = size;
    RT_READ(entry->next) = *chain;
    RT_READ(entry->hash) = hash;
    RT_READ(entry->words[1]) = extreme;
    size &= RT_CONSTANT(record_mask);
    RT_PIN(size);
    helper_copy(entry + 1, size, rt_at(start));
    RT_READ(*chain) = offset;
    return offset;
}

/* The key lies from `start` to `end`, and begins with an rt_key_head. */
u64 rt_aggregate(u64 scratch, u64 start, u64 end, u64 combiner, s64 value)
{
    const struct rt_scratch *firing = rt_scratch(scratch);
    u8 *table = table_of(firing);
    if (!table)
        return rt_drop(scratch, RT_DROP_AGGREGATION);
    /* As a whole word: a load that follows a narrower store has to wait for it. */
    *(u64 *)rt_at(start) |=
        (union rt_key_head){.level = shares_entries(firing) ? RT_PRIVATE_LEVELS : firing->level}.word;

    u64 size = end - start;
    u64 hash = hash_key(scratch, start, size);
    u64 entry = *chain_of(table, hash);
    if (RT_SELDOM(((struct rt_entry *)in_table(table, entry))->hash != hash))
        entry = rt_find_entry(scratch, entry, hash);
    if (RT_SELDOM(!entry || !holds_key(scratch, table, entry, start, size)))
        entry = rt_add_entry(scratch, start, size, hash, keeps_extreme(combiner) ? value : 0);
    if (!entry)
        return 0;
    u64 *words = ((struct rt_entry *)in_table(table, entry))->words;
    if (RT_SELDOM(shares_entries(firing)))
        combine_atomically(words, combiner, value);
    else
        combine(words, combiner, value);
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
