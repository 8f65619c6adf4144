/* Finds a scratch area. A probe stack keeps to the one that it had last, so this runs only after a firing has been
 * preempted or interrupted. */
#include "probe/process/process.h"

u64 rt_find_scratch(u64 cpu)
{
    for (u64 step = 0; step < RT_CONSTANT(lane_count) * RT_CONSTANT(levels); step++) {
        u64 scratch = rt_prepare_scratch(cpu, step);
        if (scratch)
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

/* Asks for tidying each time that another part of the lane's scratch areas has been used up. */
u64 rt_find_scratch_for(const struct rt_stack_head *head)
{
    u64 scratch = rt_find_scratch(head->cpu);
    if (!scratch)
        return 0;
    u64 step = RT_CONSTANT(tidying_step);
    if (rt_scratch(scratch)->level % step == step - 1 && has_overwritten_firing(head))
        rt_call_tracer(RT_REQUEST_TIDYING, 0, 0, 0);
    return (u64)rt_scratch(scratch);
}
