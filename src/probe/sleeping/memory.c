/* Reading a process's memory in a program that may sleep, and so can wait for a page that is not present. */
#include "probe/kernel/line_cache.h"

u64 rt_read_user(u64 to, u64 address, u64 size)
{
    return helper_read_user(rt_at(to), rt_bounded(size), address) == 0 ||
           helper_read_user_sleeping(rt_at(to), rt_bounded(size), address) == 0;
}

u64 rt_walk_word(u64 scratch, u64 address)
{
    return line_cache_word(scratch, address, true);
}

struct paging {
    u64 to, address, size, succeeded;
};

/* Brings in one more page, and tries again: the string may end before a page that is not mapped at all. */
RT_LOOP(fetch_page, struct paging)
{
    u64 address = index ? (state->address & -(u64)PAGE_BYTES) + index * PAGE_BYTES : state->address;
    if (!rt_read_user(state->to, address, 1))
        return false;
    state->succeeded = helper_read_user_string(rt_at(state->to), rt_bounded(state->size), state->address) > 0;
    return !state->succeeded;
}

u64 rt_read_user_string(u64 scratch, u64 to, u64 address, u64 size)
{
    if (helper_read_user_string(rt_at(to), rt_bounded(size), address) > 0)
        return true;
    struct paging *state = rt_loop_state(scratch);
    *state = (struct paging){to, address, size, false};
    rt_repeat(size / PAGE_BYTES + 2, fetch_page, state);
    return state->succeeded;
}
