/* The hash tables of dynamic variables. They have no locks: a thread may be preempted, or interrupted by a signal
 * handler that fires a probe, anywhere. The linker makes a copy of each function in this folder for each table.
 *
 * A key's first choice is a pair of slots, which for keys that are nearby addresses are near one another: a table of
 * heap blocks then misses the cache no more often than the heap does. If those are taken, it lies within RT_SLOT_WINDOW
 * slots of a home that is scattered as usual. The pair remembers that a key has gone on, and a home how far off any has
 * been put. So a slot is free again as soon as its tag is cleared, and there are no tombstones.
 *
 * The kernel runs this too, on tables that a process can write. So a slot is an offset, never 0, and each loop has a
 * bound that the verifier can see. It allows calls to nest only eight deep, of which half are left for this folder. */
#pragma once

#include "probe/runtime.h"
#include "probe/slots/homes.h"

extern u8 rt_slots[];

enum { NEAR_SHIFT = 4, PAIR = 2 };

struct search {
    u64 key, pair, tag;
};

/* slots.c */
RT_COLD u64 rt_find_far_slot(u64 key, u64 tag);
/* With `word` as its value's first, and zeroes after that. Gives 0 if there is no room. */
RT_COLD u64 rt_add_slot(u64 key, u64 pair, u64 tag, u64 word);
/* Of a global array. */
RT_COLD u64 rt_free_slots(u64 key, u64 pair, u64 tag);

/* Each engine's: a number that is unlikely to have been given before. */
u64 rt_new_mask(void);

/* Runs a statement for each word of a key: without a loop, if it is short. */
#define EACH_KEY_WORD(statement)                                                                                       \
    do {                                                                                                               \
        _Pragma("unroll") for (u64 index = 0; index < 4; index++) if (8 * index < RT_CONSTANT(table_key_size))         \
            statement;                                                                                                 \
        _Pragma("nounroll") for (u64 index = 4; 8 * index < RT_CONSTANT(table_key_size); index++) statement;           \
    } while (0)

RT_INLINE void *in_slots(u64 offset)
{
    offset &= RT_CONSTANT(slots_mask);
    RT_PIN(offset);
    return rt_slots + offset;
}

RT_INLINE struct rt_slot *head_of(u64 slot)
{
    return in_slots(slot);
}

RT_INLINE u64 slot_at(u64 index)
{
    return RT_CONSTANT(table_start) + index * RT_CONSTANT(table_slot_size);
}

RT_INLINE u64 *value_of(u64 slot)
{
    return in_slots(slot + sizeof(struct rt_slot) + RT_CONSTANT(table_key_size));
}

RT_INLINE bool is_of_thread(u64 key)
{
    return ((const struct rt_variable_key *)rt_at(key))->thread;
}

/* Another thread may free a slot of a global array at any moment, so its value is an rt_shared_word. */
RT_INLINE bool words_are_shared(void)
{
    return RT_CONSTANT(table_shares_words);
}

/* Where slots are kept, a pair starts at an even one. */
RT_INLINE struct search search_for(u64 key)
{
    const u64 *words = rt_at(key);
    u64 last = *(const u64 *)rt_at(key + RT_CONSTANT(table_key_size) - 8);
    u64 near = last >> NEAR_SHIFT & RT_CONSTANT(table_near_mask);
    u64 hash = 0;
    EACH_KEY_WORD(hash = (hash ^ hash >> 32 ^ words[index] ^
                          (8 * (index + 1) == RT_CONSTANT(table_key_size) ? near << NEAR_SHIFT : 0)) *
                         MIXER);
    return (struct search){
        key, slot_at((slot_scale(hash, RT_CONSTANT(table_homes)) + near) & ~RT_CONSTANT(table_keeps_slots)),
        (u32)((hash >> 16) + (near << 2)) | RT_SLOT_IN_USE};
}

RT_INLINE bool holds(u64 slot, u64 key, u64 tag)
{
    const struct rt_slot *head = head_of(slot);
    if (RT_READ(head->tag) != tag)
        return false;
    order_loads();
    const u64 *words = rt_at(key);
    u64 differences = 0;
    EACH_KEY_WORD(differences |= ((const u64 *)(head + 1))[index] ^ words[index]);
    return !RT_SELDOM(differences);
}

RT_INLINE u64 find(struct search search)
{
    u64 second = search.pair + RT_CONSTANT(table_slot_size);
    if (!RT_SELDOM(!holds(search.pair, search.key, search.tag)))
        return search.pair;
    if (holds(second, search.key, search.tag))
        return second;
    return RT_READ(head_of(search.pair)->reach) & RT_SLOT_OVERFLOWED ? rt_find_far_slot(search.key, search.tag) : 0;
}

RT_INLINE u64 cell_at(u64 index)
{
    return RT_CONSTANT(table_cells) + rt_min(index, RT_CONSTANT(table_cell_count) - 1) * RT_CONSTANT(table_cell_size);
}

/* See global_array_values.c. */
RT_INLINE void free_cell(union rt_cell_reference reference)
{
    if (reference.word)
        __sync_val_compare_and_swap((u64 *)in_slots(cell_at(reference.index)), reference.version,
                                    (u32)(reference.version + 1));
}

/* Returns whether the slot was still the key's after the copy. If not, the key had no value for a moment. */
RT_INLINE bool copy_shared(u64 slot, struct search search, struct rt_shared_word *copy)
{
    const struct rt_shared_word *word = (struct rt_shared_word *)value_of(slot);
    copy->mask = RT_READ(word->mask);
    copy->masked = RT_READ(word->masked);
    return holds(slot, search.key, search.tag) && RT_READ(word->mask) == copy->mask;
}
