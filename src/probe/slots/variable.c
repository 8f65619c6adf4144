/* Dynamic variables that are numbers, or that belong to one thread. */
#include "probe/slots/slots.h"

u64 rt_variable_load(__attribute__((unused)) u64 scratch, u64 key)
{
    struct search search = search_for(key);
    u64 slot = find(search);
    struct rt_shared_word copy;
    if (!slot)
        return 0;
    if (words_are_shared())
        return copy_shared(slot, search, &copy) ? copy.masked ^ copy.mask : 0;
    return *value_of(slot);
}

/* A thread's own key has one slot, which nobody else frees while the thread lives. */
RT_INLINE void delete_at(u64 slot, struct search search)
{
    if (slot && is_of_thread(search.key))
        RT_READ(head_of(slot)->tag) = 0;
    else if (slot)
        rt_free_slots(search.key, search.pair, search.tag);
}

u64 rt_variable_delete(__attribute__((unused)) u64 scratch, u64 key)
{
    struct search search = search_for(key);
    delete_at(find(search), search);
    return 0;
}

/* Returns whether there was room. Taking a slot costs more than all the rest, so in a large table of plain self->
 * variables, one that has its first choice keeps it when it is given 0. Half the slots are never kept so. */
u64 rt_variable_store(u64 scratch, u64 key, u64 word)
{
    struct search search = search_for(key);
    u64 slot = find(search);
    struct rt_shared_word copy;
    if (!word && !(RT_CONSTANT(table_keeps_slots) && slot == search.pair)) {
        delete_at(slot, search);
    } else if (!slot) {
        if (!rt_add_slot(key, search.pair, search.tag, word))
            return rt_drop(scratch, RT_DROP_VARIABLE);
    } else if (!words_are_shared()) {
        *value_of(slot) = word;
    } else if (copy_shared(slot, search, &copy)) {
        __sync_val_compare_and_swap(value_of(slot), copy.masked, word ^ copy.mask);
    }
    return true;
}

/* The offset may have come through a scratch area that a process can write. A table has spare slots after its end. */
RT_INLINE u8 *part_of(u64 slot, u64 offset)
{
    return (u8 *)value_of(slot) + rt_bounded(rt_min(offset, RT_CONSTANT(table_slot_value_size)));
}

/* Copies part of a value, or zeroes if it has none. Returns `to` if it has, and otherwise 0. */
u64 rt_variable_read(__attribute__((unused)) u64 scratch, u64 key, u64 to, u64 offset, u64 size)
{
    u64 slot = find(search_for(key));
    helper_copy(rt_at(to), rt_bounded(size), slot ? part_of(slot, offset) : rt_zeroes());
    return slot ? to : 0;
}

u64 rt_variable_write(u64 scratch, u64 key, u64 from, u64 offset, u64 size)
{
    struct search search = search_for(key);
    u64 slot = find(search) ?: rt_add_slot(key, search.pair, search.tag, 0);
    if (!slot)
        return rt_drop(scratch, RT_DROP_VARIABLE);
    helper_copy(part_of(slot, offset), rt_bounded(size), rt_at(from));
    return true;
}

/* For a goroutine that ends, and so only in a process. */
u64 rt_variable_sweep(u64 owner)
{
#pragma nounroll
    for (u64 index = 0; index < RT_CONSTANT(table_slot_count); index++) {
        struct rt_slot *head = head_of(slot_at(index));
        if (RT_READ(head->tag) & RT_SLOT_IN_USE && ((const struct rt_variable_key *)(head + 1))->thread == owner)
            RT_READ(head->tag) = 0;
    }
    return 0;
}

/* This frees a slot that a store of 0 would keep. Returns whether it had a value. */
u64 rt_variable_release(u64 key)
{
    struct search search = search_for(key);
    u64 slot = find(search);
    u64 value = slot ? *value_of(slot) : 0;
    delete_at(slot, search);
    return value;
}
