/* Reserves room in a lane's buffer of records: see probe/common/record.c. */
#pragma once

#include "probe/runtime.h"

enum { POLICY_SWITCH, POLICY_FILL, POLICY_RING, RESERVE_ATTEMPTS = 2 * RT_LEVELS };

RT_INLINE bool rt_has_room(struct rt_lane *lane, u64 head, u64 size, u64 room)
{
    u64 held = RT_CONSTANT(buffer_policy) == POLICY_RING ? 0 : head - RT_READ(lane->tail);
    return (s64)(held + size) <= (s64)room; /* the tail may have passed a head that was read long ago */
}

/* Returns the position, or -1. */
RT_INLINE s64 rt_reserve(struct rt_lane *lane, u64 size, u64 room)
{
    for (unsigned attempt = 0; attempt < RESERVE_ATTEMPTS; attempt++) {
        u64 head = RT_READ(lane->head);
        if (!rt_has_room(lane, head, size, room))
            break;
        if (__sync_val_compare_and_swap(&lane->head, head, head + size) == head)
            return (s64)head;
    }
    return -1;
}

/* An engine's second try, when that has failed. `offset` is that of the lane. */
u64 rt_reserve_again(u64 offset, u64 size, u64 room);
