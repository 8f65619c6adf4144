/* The steps that all of the kernel's entry programs share. */
#pragma once

#include "probe/kernel/kernel.h"

u64 rt_claim(u64 probe, u64 flags);
u64 rt_istarget(u64 scratch);
u64 rt_hold(u64 hold, u64 address);

RT_INLINE u64 claim_if_running(u64 probe, u64 flags)
{
    return probe && RT_READ(rt_control()->running) ? rt_claim(probe, flags) : 0;
}

/* Sets the first two arguments and clears the rest, if the program reads any. */
RT_INLINE void set_arguments(struct rt_scratch *state, u64 first, u64 second)
{
    if (!RT_CONSTANT(argument_count))
        return;
    state->arguments[0] = first;
    state->arguments[1] = second;
    for (unsigned index = 2; index < RT_ARGUMENTS; index++)
        state->arguments[index] = 0;
}

RT_INLINE int run(u64 scratch, void *context)
{
    const struct rt_probe *probe = rt_at(rt_scratch(scratch)->probe);
    if (!RT_CONSTANT(has_narrow_selector) || !probe->is_for_targets || rt_istarget(scratch))
        rt_clauses(scratch, context);
    rt_release_scratch(rt_scratch(scratch));
    return 0;
}
