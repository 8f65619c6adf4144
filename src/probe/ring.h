/* Reserves room in a lane's buffer of records: see probe/common/record.c. */
#pragma once

#include "probe/runtime.h"

enum { POLICY_SWITCH, POLICY_FILL, POLICY_RING };

RT_INLINE bool rt_has_room(struct rt_lane *lane, u64 head, u64 size, u64 room)
{
    u64 held = RT_CONSTANT(buffer_policy) == POLICY_RING ? 0 : head - RT_READ(lane->tail);
    return (s64)(held + size) <= (s64)room; /* the tail may have passed a head that was read long ago */
}

/* Returns the position, or -1. */
RT_INLINE s64 rt_try_to_reserve(struct rt_lane *lane, u64 size, u64 room)
{
    u64 head = RT_READ(lane->head);
    bool has_it =
        rt_has_room(lane, head, size, room) && __sync_val_compare_and_swap(&lane->head, head, head + size) == head;
    return RT_SELDOM(!has_it) ? -1 : (s64)head;
}

/* An engine's further tries, when that has failed. `offset` is that of the lane. */
RT_COLD u64 rt_reserve_again(u64 offset, u64 size, u64 room);
