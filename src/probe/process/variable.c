/* Dynamic variables that are numbers, or that belong to one thread. */
#include "probe/process/slots.h"

/* A number in a global array is an rt_shared_word, since another thread may free its slot at any moment. */
RT_INLINE bool words_are_shared(void)
{
    return RT_CONSTANT(table_value_size) == sizeof(struct rt_shared_word);
}

u64 rt_variable_load(u64 key)
{
    struct search search = search_for(key);
    struct rt_slot *slot = find(&search);
    struct rt_shared_word copy;
    if (slot && words_are_shared())
        return copy_shared(slot, &search, &copy) ? copy.masked ^ copy.mask : 0;
    return slot ? *value_of(slot) : 0;
}

/* A thread's own key has one slot, which nobody else frees while the thread lives. */
u64 rt_variable_delete(u64 key)
{
    struct search search = search_for(key);
    for (struct rt_slot *slot; (slot = find(&search));) {
        if (((const struct rt_variable_key *)search.key)->thread)
            return RT_READ(slot->tag) = 0;
        free_slot(slot, &search);
    }
    return 0;
}

/* Returns whether there was room. */
u64 rt_variable_store(u64 scratch, u64 key, u64 word)
{
    if (!word)
        return !rt_variable_delete(key);
    struct search search = search_for(key);
    struct rt_slot *slot = find_or_add(&search, words_are_shared());
    struct rt_shared_word copy;
    if (!slot)
        return rt_drop(scratch, RT_DROP_VARIABLE);
    if (!words_are_shared())
        *value_of(slot) = word;
    else if (copy_shared(slot, &search, &copy))
        __sync_val_compare_and_swap(value_of(slot), copy.masked, word ^ copy.mask);
    return true;
}

/* The offset may have come through the scratch area, which the tracer cannot trust. A table has spare slots after its
 * end. */
RT_INLINE u8 *part_of(struct rt_slot *slot, u64 offset)
{
    return (u8 *)value_of(slot) + (RT_CONSTANT(is_in_tracer) ? rt_min(offset, RT_CONSTANT(table_value_size)) : offset);
}

/* Copies part of a value, or zeroes if it has none. Returns `to` if it has, and otherwise 0. */
u64 rt_variable_read(u64 key, u64 to, u64 offset, u64 size)
{
    struct search search = search_for(key);
    struct rt_slot *slot = find(&search);
    helper_copy(rt_at(to), size, slot ? part_of(slot, offset) : rt_zeroes());
    return slot ? to : 0;
}

u64 rt_variable_write(u64 scratch, u64 key, u64 from, u64 offset, u64 size)
{
    struct search search = search_for(key);
    struct rt_slot *slot = find_or_add(&search, false);
    if (!slot)
        return rt_drop(scratch, RT_DROP_VARIABLE);
    helper_copy(part_of(slot, offset), size, rt_at(from));
    return true;
}
