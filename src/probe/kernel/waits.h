/* The table of rt_wait: what a thread has begun, kept until it ends.
 *
 * The table is in linear memory and takes no lock, which could itself be contended. A slot belongs to the thread that
 * claimed it. A thread can wait for several locks at once, as for a mutex and the spin lock inside it. */
#pragma once

#include "probe/kernel/firing.h"

/* In the place of a lock's address */
enum { WAIT_TO_SLEEP = 1, WAIT_FOR_PRIORITY };

RT_INLINE u64 wait_key(u64 task, u64 lock)
{
    return (task * 0x9e3779b97f4a7c15 + lock) * 0xff51afd7ed558ccd | 1;
}

/* The offset of the wait with this key, or 0. */
u64 rt_find_wait(u64 key);
/* Gives a slot this key, and returns its offset. If none is free, counts a dropped firing and returns 0. */
u64 rt_begin_wait(u64 key);

RT_INLINE struct rt_wait *wait_at(u64 offset)
{
    return rt_aligned(offset);
}

RT_INLINE void end_wait(u64 offset)
{
    if (offset)
        RT_READ(wait_at(offset)->key) = 0;
}
