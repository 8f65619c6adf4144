/* Finds a scratch area. A probe stack keeps to the one that it had last, so this runs only after a firing has been
 * preempted or interrupted. */
#include "probe/process/process.h"

RT_INLINE bool reserve(u64 scratch, u64 reserver)
{
    u64 earlier = __sync_val_compare_and_swap(&rt_scratch(scratch)->reserver, RT_UNRESERVED, reserver);
    return earlier == RT_UNRESERVED || (earlier == reserver && reserver == RT_RESERVED_BY_TRACER);
}

u64 rt_find_scratch(u64 cpu, u64 reserver)
{
    for (u64 step = 0; step < RT_CONSTANT(lane_count) * RT_CONSTANT(levels); step++) {
        u64 scratch = rt_prepare_scratch(cpu, step);
        if (scratch && (RT_CONSTANT(follows) || reserver == RT_UNRESERVED || reserve(scratch, reserver)))
            return scratch;
    }
    return 0;
}

/* Two firings cannot be at one place on a thread's stack, unless the program keeps copies of its stacks. Only the
 * tracer can rule that out. */
RT_INLINE bool has_overwritten_firing(const struct rt_stack_head *head)
{
    RT_EACH_LOCK(lock) {
        const struct rt_stack_head *other =
            (const void *)((const u8 *)head + (lock - head->lock) * RT_CONSTANT(stack_size));
        if (lock != head->lock && RT_READ(lock->holder) && RT_READ(other->sp) == head->sp)
            return true;
    }
    return false;
}

/* Asks for tidying each time that another eighth of the probe stacks has been used up. */
u64 rt_find_scratch_for(struct rt_stack_head *head)
{
    u64 step = RT_CONSTANT(tidying_step);
    u64 rank = head->rank;
    if ((s64)rank < 0) {
        rank = (u64)(head->lock - rt_first_lock()) / 2 / RT_CONSTANT(lane_count);
        step = step / RT_CONSTANT(lane_count) + 2;
    }
    if (rank % step == step - 1 && has_overwritten_firing(head))
        rt_call_tracer(RT_REQUEST_TIDYING, 0, 0, 0);
    head->rank = 0;
    if (RT_CONSTANT(follows) || !head->reserved || RT_READ(rt_scratch(head->reserved)->sequence) & 1)
        head->reserved = rt_find_scratch(head->cpu, RT_RESERVED_BY_STACK);
    return head->reserved ? (u64)rt_scratch(head->reserved) : 0;
}
