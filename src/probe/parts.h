/* The probes' side of the parts of probe/managed.h. */
#pragma once

#include "probe/managed.h"
#include "probe/runtime.h"
#include "probe/stacks.h"

#define IN_MANAGED(member, index)                                                                                      \
    (RT_CONSTANT(managed) + offsetof(struct rt_managed, member) + sizeof(((struct rt_managed *)0)->member[0]) * (index))

RT_INLINE u64 *word_at(u64 offset)
{
    return rt_aligned(offset);
}

RT_INLINE u64 mix(u64 hash, u64 word)
{
    return rt_stack_hash(hash ^ hash >> 32, word);
}

RT_INLINE volatile u64 *told_slot(u64 key)
{
    return word_at(IN_MANAGED(told, key % RT_TOLD_CODES));
}

/* The offset of a part to fill; or 0, and a later firing will try again. */
RT_INLINE u64 claim_part(void)
{
    u64 turn = __sync_fetch_and_add(word_at(RT_CONSTANT(managed) + offsetof(struct rt_managed, claimed)), 1);
    u64 offset = IN_MANAGED(parts, turn % RT_PARTS);
    return __sync_val_compare_and_swap(word_at(offset), RT_PART_FREE, RT_PART_FILLING) == RT_PART_FREE ? offset : 0;
}

RT_INLINE void publish_part(u64 offset)
{
    order_stores();
    RT_READ(*word_at(offset)) = RT_PART_READY;
    __sync_fetch_and_add(word_at(RT_CONSTANT(managed) + offsetof(struct rt_managed, sent)), 1);
}
