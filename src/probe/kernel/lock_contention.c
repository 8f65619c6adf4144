/* Waits for the kernel's locks: what contention_begin said, kept until contention_end.
 *
 * The table is in linear memory and takes no lock, which could itself be contended. A slot belongs to the thread that
 * claimed it. A thread can wait for several locks at once, as for a mutex and the spin lock inside it. */
#include "probe/kernel/firing.h"

enum { SLOTS_TRIED = 16 };

RT_INLINE u64 key_of(u64 lock)
{
    return (helper_task() * 0x9e3779b97f4a7c15 + lock) * 0xff51afd7ed558ccd | 1;
}

RT_INLINE u64 slot_for(u64 key, u64 attempt)
{
    return RT_CONSTANT(waits) + ((key >> 32) + attempt) % RT_WAITS * sizeof(struct rt_wait);
}

/* The offset of the wait with this key, or 0. */
u64 rt_find_wait(u64 key)
{
    for (unsigned attempt = 0; attempt < SLOTS_TRIED; attempt++)
        if (((struct rt_wait *)rt_aligned(slot_for(key, attempt)))->key == key)
            return slot_for(key, attempt);
    return 0;
}

/* contention_begin(lock, flags). A mutex says it again whenever its waiter goes from spinning to sleeping, or back. */
int rt_on_wait_begin(const u64 *arguments)
{
    if (!RT_READ(rt_control()->running))
        return 0;
    u64 key = key_of(arguments[0]);
    u64 flags = (u32)arguments[1];
    u64 known = rt_find_wait(key);
    if (known) {
        ((struct rt_wait *)rt_aligned(known))->flags &= flags;
        return 0;
    }
    for (unsigned attempt = 0; attempt < SLOTS_TRIED; attempt++) {
        struct rt_wait *wait = rt_aligned(slot_for(key, attempt));
        if (__sync_val_compare_and_swap(&wait->key, 0, key) == 0) {
            wait->flags = flags;
            wait->start = helper_clock();
            return 0;
        }
    }
    rt_count_drops(rt_lane_at(0), RT_DROP_FIRING, 1);
    return 0;
}

/* contention_end(lock, result), for one probe. */
int rt_on_wait_end(const u64 *arguments)
{
    u64 known = rt_find_wait(key_of(arguments[0]));
    u64 scratch = known ? claim_if_running(RT_CONSTANT(dispatch), RT_FIRING_KERNEL_STACK) : 0;
    if (!scratch)
        return 0;
    const struct rt_wait *wait = rt_aligned(known);
    struct rt_scratch *state = rt_scratch(scratch);
    set_arguments(state, arguments[0], arguments[1]);
    state->arguments[2] = rt_timestamp(scratch) - wait->start;
    state->arguments[3] = wait->flags;
    return run(scratch, (void *)arguments);
}

/* contention_end again, after all its probes. */
int rt_on_wait_over(const u64 *arguments)
{
    u64 known = rt_find_wait(key_of(arguments[0]));
    if (known)
        RT_READ(((struct rt_wait *)rt_aligned(known))->key) = 0;
    return 0;
}
