/* A walk reads a process's memory a word at a time, and mostly near a word that it has read before. The kernel takes
 * about as long to read a line as a word, so the lines are kept until the next walk. */
#pragma once

#include "probe/kernel/kernel.h"
#include "probe/walker.h"

enum { LINE_BYTES = 128, CACHED_LINES = 32, NO_LINE = 1 };

struct line_cache {
    u64 addresses[CACHED_LINES];
    u8 lines[CACHED_LINES][LINE_BYTES];
};

_Static_assert(PAGE_BYTES + sizeof(struct line_cache) <= RT_WALK_ROOM, "it follows the walker's page");

RT_INLINE u64 line_cache_offset(u64 scratch)
{
    return rt_walker_offset(scratch) + PAGE_BYTES;
}

RT_INLINE void line_cache_clear(u64 scratch)
{
    struct line_cache *cache = rt_aligned(line_cache_offset(scratch));
#pragma unroll
    for (unsigned index = 0; index < CACHED_LINES; index++)
        cache->addresses[index] = NO_LINE;
}

/* A word that lies across two lines is read into a line's place, and is not kept. */
RT_INLINE u64 line_cache_word(u64 scratch, u64 address, bool may_sleep)
{
    bool is_across = address % LINE_BYTES > LINE_BYTES - sizeof(u64);
    u64 start = is_across ? address : address / LINE_BYTES * LINE_BYTES;
    u64 index = (address / LINE_BYTES ^ address / PAGE_BYTES) % CACHED_LINES;
    u64 *kept = rt_aligned(line_cache_offset(scratch) + sizeof(u64) * index);
    u64 line = line_cache_offset(scratch) + offsetof(struct line_cache, lines) + LINE_BYTES * index;
    if (*kept != start) {
        u64 size = rt_bounded(is_across ? sizeof(u64) : LINE_BYTES);
        *kept = NO_LINE;
        if (helper_read_user(rt_at(line), size, start) &&
            (!may_sleep || helper_read_user_sleeping(rt_at(line), size, start)))
            return 0;
        *kept = is_across ? NO_LINE : start;
    }
    return *(u64 *)rt_at(line + address - start);
}
