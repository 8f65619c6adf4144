/* Adding and freeing slots, and finding those that are not in their pair. */
#include "probe/slots/slots.h"

enum { MOST_COPIES = 16 }; /* of one key, which threads have added at the same moment */

RT_INLINE u64 home_of(u64 tag)
{
    return slot_at(slot_home(tag, RT_CONSTANT(table_homes)));
}

__attribute__((noinline)) u64 rt_slot_holds(u64 slot, u64 key, u64 tag)
{
    return holds(slot, key, tag);
}

u64 rt_find_far_slot(u64 key, u64 tag)
{
    u64 slot = home_of(tag);
    u64 reach = RT_READ(head_of(slot)->reach) % RT_SLOT_OVERFLOWED;
#pragma nounroll
    for (u64 distance = 0; distance < RT_SLOT_WINDOW; distance++, slot += RT_CONSTANT(table_slot_size)) {
        if (distance >= reach)
            break;
        if (RT_READ(head_of(slot)->tag) == tag && rt_slot_holds(slot, key, tag))
            return slot;
    }
    return 0;
}

RT_INLINE bool take(u64 slot)
{
    struct rt_slot *head = head_of(slot);
    return !RT_READ(head->tag) && !__sync_val_compare_and_swap(&head->tag, 0, RT_SLOT_FILLING);
}

/* An exchange fails only because the word has grown, which it can do only so often. */
__attribute__((noinline)) u64 rt_extend_reach(u64 home, u64 reach)
{
    struct rt_slot *head = head_of(home);
#pragma nounroll
    for (unsigned attempt = 0; attempt <= RT_SLOT_WINDOW + 1; attempt++) {
        u32 known = RT_READ(head->reach);
        if (known % RT_SLOT_OVERFLOWED >= reach)
            break;
        __sync_val_compare_and_swap(&head->reach, known, (known & RT_SLOT_OVERFLOWED) + reach);
    }
    return 0;
}

__attribute__((noinline)) u64 rt_take_far_slot(u64 pair, u64 tag)
{
    if (!(RT_READ(head_of(pair)->reach) & RT_SLOT_OVERFLOWED))
        __sync_fetch_and_or(&head_of(pair)->reach, RT_SLOT_OVERFLOWED);
    u64 home = home_of(tag);
#pragma nounroll
    for (u64 distance = 0; distance < RT_CONSTANT(table_window); distance++) {
        u64 slot = home + distance * RT_CONSTANT(table_slot_size);
        if (take(slot)) {
            rt_extend_reach(home, distance + 1);
            return slot;
        }
    }
    return 0;
}

/* A slot that has a cell is first hidden, so that only one thread takes the cell from it. */
__attribute__((noinline)) u64 rt_free_slot(u64 slot, u64 tag)
{
    u32 next = RT_CONSTANT(table_cell_count) ? RT_SLOT_FILLING : 0;
    if (__sync_val_compare_and_swap(&head_of(slot)->tag, tag, next) != tag || !RT_CONSTANT(table_cell_count))
        return 0;
    u64 mask = rt_new_mask();
    struct rt_shared_word *word = (struct rt_shared_word *)value_of(slot);
    u64 masked = __sync_lock_test_and_set(&word->masked, mask);
    free_cell((union rt_cell_reference){.word = masked ^ word->mask});
    order_stores();
    return RT_READ(head_of(slot)->tag) = 0;
}

u64 rt_free_slots(u64 key, u64 pair, u64 tag)
{
#pragma nounroll
    for (unsigned count = 0; count < MOST_COPIES; count++) {
        u64 slot = find((struct search){key, pair, tag});
        if (!slot)
            break;
        rt_free_slot(slot, tag);
    }
    return 0;
}

/* When two threads add one key at once, both end up using the first slot. */
u64 rt_add_slot(u64 key, u64 pair, u64 tag, u64 word)
{
    u64 second = pair + RT_CONSTANT(table_slot_size);
    u64 slot = take(pair)                                          ? pair
               : RT_CONSTANT(table_window) >= PAIR && take(second) ? second
                                                                   : rt_take_far_slot(pair, tag);
    if (!slot)
        return 0;
    helper_copy(head_of(slot) + 1, RT_CONSTANT(table_key_size), rt_at(key));
    if (words_are_shared() && !is_of_thread(key)) {
        u64 mask = rt_new_mask();
        *(struct rt_shared_word *)value_of(slot) = (struct rt_shared_word){word ^ mask, mask};
    } else {
        helper_copy(value_of(slot), RT_CONSTANT(table_slot_value_size), rt_zeroes());
        *value_of(slot) = word;
    }
    order_stores();
    if (is_of_thread(key)) {
        RT_READ(head_of(slot)->tag) = tag;
        return slot;
    }
    __sync_lock_test_and_set(&head_of(slot)->tag, tag);
    u64 first = slot == pair ? slot : find((struct search){key, pair, tag});
    if (first && first != slot)
        rt_free_slot(slot, tag);
    return first ? first : slot;
}
