/* The hash tables of dynamic variables. They have no locks: a thread may be preempted, or interrupted by a signal
 * handler that fires a probe, anywhere. The linker makes a copy of each function that uses them for each table, with
 * `rt_table` bound to it.
 *
 * A key's first choice is a pair of slots, which for keys that are nearby addresses are near one another: a table of
 * heap blocks then misses the cache no more often than the heap does. If those are taken, it lies within RT_SLOT_WINDOW
 * slots of a home that is scattered as usual. The pair remembers that a key has gone on, and a home how far off any has
 * been put. So a slot is free again as soon as its tag is cleared, and there are no tombstones. */
#pragma once

#include "probe/process/process.h"

extern u8 rt_table[];

#define MIXER UINT64_C(0x9e3779b97f4a7c15)
enum { NEAR_SHIFT = 4, PAIR = 2 };

struct search {
    const u64 *key;
    struct rt_slot *pair;
    u32 tag;
};

/* Runs a statement for each word of an object whose size the linker fills in: without a loop, if that is small. */
#define EACH_WORD(size, statement)                                                                                     \
    do {                                                                                                               \
        u64 count = RT_CONSTANT(size) / 8;                                                                             \
        _Pragma("unroll") for (u64 index = 0; index < 4; index++) if (index < count) statement;                        \
        _Pragma("nounroll") for (u64 index = 4; index < count; index++) statement;                                     \
    } while (0)

RT_INLINE struct rt_slot *slot_at(u64 index)
{
    return (struct rt_slot *)(rt_table + index * RT_CONSTANT(table_slot_size));
}

RT_INLINE u64 *value_of(struct rt_slot *slot)
{
    return (u64 *)((u8 *)(slot + 1) + RT_CONSTANT(table_key_size));
}

RT_INLINE u64 scale(u64 hash)
{
    return (hash >> 32) * RT_CONSTANT(table_homes) >> 32;
}

RT_INLINE struct search search_for(u64 key)
{
    struct search search = {.key = rt_at(key)};
    u64 near = search.key[RT_CONSTANT(table_key_size) / 8 - 1] >> NEAR_SHIFT & RT_CONSTANT(table_near_mask);
    u64 hash = 0;
    EACH_WORD(table_key_size,
              hash = (hash ^ hash >> 32 ^ search.key[index] ^ (index + 1 == count ? near << NEAR_SHIFT : 0)) * MIXER);
    search.pair = slot_at(scale(hash) + near);
    search.tag = ((u32)(hash >> 16) + (near << 2)) | RT_SLOT_IN_USE;
    return search;
}

RT_INLINE struct rt_slot *next_to(struct rt_slot *slot, u64 distance)
{
    return (struct rt_slot *)((u8 *)slot + distance * RT_CONSTANT(table_slot_size));
}

RT_INLINE struct rt_slot *home_of(const struct search *search)
{
    return slot_at(scale(search->tag * MIXER));
}

RT_INLINE bool holds(const struct rt_slot *slot, const struct search *search)
{
    if (RT_READ(slot->tag) != search->tag)
        return false;
    order_loads();
    u64 differences = 0;
    EACH_WORD(table_key_size, differences |= ((const u64 *)(slot + 1))[index] ^ search->key[index]);
    return !differences;
}

RT_INLINE struct rt_slot *find(const struct search *search)
{
    struct rt_slot *slot = search->pair;
    if (holds(slot, search))
        return slot;
    if (holds(next_to(slot, 1), search))
        return next_to(slot, 1);
    if (!(RT_READ(slot->reach) & RT_SLOT_OVERFLOWED))
        return 0;
    slot = home_of(search);
#pragma nounroll
    for (u64 left = rt_min(RT_READ(slot->reach) % RT_SLOT_OVERFLOWED, RT_SLOT_WINDOW); left;
         left--, slot = next_to(slot, 1))
        if (holds(slot, search))
            return slot;
    return 0;
}

RT_INLINE bool take(struct rt_slot *slot)
{
    return !RT_READ(slot->tag) && !__sync_val_compare_and_swap(&slot->tag, 0, RT_SLOT_FILLING);
}

/* Takes a slot where find() will look. */
RT_INLINE struct rt_slot *take_slot(const struct search *search)
{
    for (u64 distance = 0; distance < rt_min(PAIR, RT_CONSTANT(table_window)); distance++)
        if (take(next_to(search->pair, distance)))
            return next_to(search->pair, distance);
    __sync_fetch_and_or(&search->pair->reach, RT_SLOT_OVERFLOWED);
    struct rt_slot *home = home_of(search);
    for (u32 distance = 0; distance < RT_CONSTANT(table_window); distance++) {
        if (!take(next_to(home, distance)))
            continue;
        for (u32 known; (known = RT_READ(home->reach)) % RT_SLOT_OVERFLOWED <= distance;)
            __sync_val_compare_and_swap(&home->reach, known, (known & RT_SLOT_OVERFLOWED) + distance + 1);
        return next_to(home, distance);
    }
    return 0;
}

RT_INLINE u64 new_mask(const struct search *search)
{
    return (__sync_fetch_and_add(&rt_gate()->nonce, 1) + ((u64)rt_gate()->process << 40) + search->tag) * MIXER;
}

RT_INLINE u64 *cell_at(u64 index)
{
    return (u64 *)(rt_table + RT_CONSTANT(table_cells) +
                   rt_min(index, RT_CONSTANT(table_cell_count) - 1) * RT_CONSTANT(table_cell_size));
}

/* See global_array_values.c. */
RT_INLINE void free_cell(union rt_cell_reference reference)
{
    if (reference.word)
        __sync_val_compare_and_swap(cell_at(reference.index), reference.version, (u32)(reference.version + 1));
}

/* Of a global array. A slot that has a cell is first hidden, so that only one thread takes the cell from it. */
RT_INLINE void free_slot(struct rt_slot *slot, const struct search *search)
{
    u32 next = RT_CONSTANT(table_cell_count) ? RT_SLOT_FILLING : 0;
    if (__sync_val_compare_and_swap(&slot->tag, search->tag, next) != search->tag || !next)
        return;
    struct rt_shared_word *word = (struct rt_shared_word *)value_of(slot);
    u64 masked = 0;
    do
        masked = RT_READ(word->masked);
    while (__sync_val_compare_and_swap(&word->masked, masked, new_mask(search)) != masked);
    free_cell((union rt_cell_reference){.word = masked ^ word->mask});
    order_stores();
    RT_READ(slot->tag) = 0;
}

/* With a value of zeroes. When two threads add one key at once, both end up using the first slot. */
RT_INLINE struct rt_slot *add(const struct search *search, bool is_shared_word)
{
    struct rt_slot *slot = take_slot(search);
    if (!slot)
        return 0;
    EACH_WORD(table_key_size, RT_READ(((u64 *)(slot + 1))[index]) = search->key[index]);
    EACH_WORD(table_value_size, RT_READ(value_of(slot)[index]) = 0);
    if (is_shared_word)
        value_of(slot)[0] = value_of(slot)[1] = new_mask(search);
    order_stores();
    RT_READ(slot->tag) = search->tag;
    if (((const struct rt_variable_key *)search->key)->thread)
        return slot;
    __sync_fetch_and_add(&slot->tag, 0);
    struct rt_slot *first = find(search);
    if (first && first != slot)
        free_slot(slot, search);
    return first ? first : slot;
}

RT_INLINE struct rt_slot *find_or_add(const struct search *search, bool is_shared_word)
{
    struct rt_slot *slot = find(search);
    return slot ? slot : add(search, is_shared_word);
}

/* Returns whether the slot was still the key's after the copy. If not, the key had no value for a moment. */
RT_INLINE bool copy_shared(struct rt_slot *slot, const struct search *search, struct rt_shared_word *copy)
{
    const struct rt_shared_word *word = (struct rt_shared_word *)value_of(slot);
    copy->mask = RT_READ(word->mask);
    copy->masked = RT_READ(word->masked);
    return holds(slot, search) && RT_READ(word->mask) == copy->mask;
}
