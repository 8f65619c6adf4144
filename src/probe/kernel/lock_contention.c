/* Waits for the kernel's locks: what contention_begin said, kept until contention_end. */
#include "probe/kernel/waits.h"

enum { SLOTS_TRIED = 16, LOCK_SPINS = 1 };

RT_INLINE u64 slot_for(u64 key, u64 attempt)
{
    return RT_CONSTANT(waits) + ((key >> 32) + attempt) % RT_WAITS * sizeof(struct rt_wait);
}

u64 rt_find_wait(u64 key)
{
    for (unsigned attempt = 0; attempt < SLOTS_TRIED; attempt++)
        if (wait_at(slot_for(key, attempt))->key == key)
            return slot_for(key, attempt);
    return 0;
}

u64 rt_begin_wait(u64 key)
{
    for (unsigned attempt = 0; attempt < SLOTS_TRIED; attempt++)
        if (__sync_val_compare_and_swap(&wait_at(slot_for(key, attempt))->key, 0, key) == 0)
            return slot_for(key, attempt);
    rt_count_drops(rt_lane_at(0), RT_DROP_FIRING, 1);
    return 0;
}

/* contention_begin(lock, flags). A mutex says it again whenever its waiter goes from spinning to sleeping, or back. */
int rt_on_wait_begin(const u64 *arguments)
{
    if (!RT_READ(rt_control()->running))
        return 0;
    u64 key = wait_key(helper_task(), arguments[0]);
    u64 flags = (u32)arguments[1];
    u64 known = rt_find_wait(key);
    if (known) {
        wait_at(known)->flags &= flags;
        return 0;
    }
    u64 fresh = rt_begin_wait(key);
    if (fresh) {
        wait_at(fresh)->flags = flags;
        wait_at(fresh)->start = helper_clock();
    }
    return 0;
}

/* contention_end(lock, result), for one probe. */
int rt_on_wait_end(const u64 *arguments)
{
    u64 known = rt_find_wait(wait_key(helper_task(), arguments[0]));
    u64 scratch = known ? claim_if_running(RT_CONSTANT(dispatch), RT_FIRING_KERNEL_STACK) : 0;
    if (!scratch)
        return 0;
    const struct rt_wait *wait = wait_at(known);
    struct rt_scratch *state = rt_scratch(scratch);
    set_arguments(state, arguments[0], arguments[1]);
    state->arguments[2] = rt_timestamp(scratch) - wait->start;
    state->arguments[3] = wait->flags;
    return run(scratch, (void *)arguments);
}

/* contention_end again, after all its probes. */
int rt_on_wait_over(const u64 *arguments)
{
    end_wait(rt_find_wait(wait_key(helper_task(), arguments[0])));
    return 0;
}

/* The next two keep, for pr_stype, the lock on which each thread may sleep. `start` holds its address. */
int rt_on_lock_sleep_begin(const u64 *arguments)
{
    u64 flags = (u32)arguments[1];
    if (flags & LOCK_SPINS)
        return 0;
    u64 key = wait_key(helper_task(), WAIT_TO_SLEEP);
    u64 offset = rt_find_wait(key) ?: rt_begin_wait(key);
    if (offset) {
        wait_at(offset)->start = arguments[0];
        wait_at(offset)->flags = flags;
    }
    return 0;
}

int rt_on_lock_sleep_end(const u64 *arguments)
{
    u64 known = rt_find_wait(wait_key(helper_task(), WAIT_TO_SLEEP));
    if (wait_at(known)->start == arguments[0])
        end_wait(known);
    return 0;
}

/* The flags that contention_begin gave for that lock, or -1. */
u64 rt_awaited_lock(__attribute__((unused)) u64 scratch, u64 task)
{
    u64 known = rt_find_wait(wait_key(task, WAIT_TO_SLEEP));
    return known ? wait_at(known)->flags : (u64)-1;
}
