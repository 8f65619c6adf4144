#pragma once

#include "probe/runtime.h"

enum { RT_SEARCH_STEPS = 26 }; /* enough for any table that fits in linear memory */

/* The last of `count` items, `stride` bytes apart, whose key is at most `value`; failing that, the first. An item
 * starts with its key, of 4 or 8 bytes and below 2^63. No branch depends on a key, for the CPU's sake and the
 * verifier's. */
RT_INLINE u64 rt_search(u64 items, u64 count, u64 stride, u64 key_size, u64 value)
{
#pragma nounroll
    for (unsigned step = 0; step < RT_SEARCH_STEPS && count > 1; step++) {
        u64 half = count / 2;
        const void *middle = rt_at(items + half * stride);
        u64 key = key_size == sizeof(u64) ? *(const u64 *)middle : *(const u32 *)middle;
        s64 is_above = (s64)(value - key) >> 63;
        RT_PIN(is_above);
        items += half * stride & ~is_above;
        count -= half;
    }
    return items;
}
