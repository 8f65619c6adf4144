/* The ways in. */
#include "probe/fire.h"
#include "probe/process/process.h"

RT_INLINE struct rt_scratch *start(u64 scratch, u64 flags)
{
    struct rt_scratch *state = rt_scratch(scratch);
    rt_start_scratch(state);
    state->flags = flags;
    state->fault = RT_FAULT_NONE; /* as it is already, but the code that follows can now know that */
    if (RT_CONSTANT(has_thread_variables))
        state->thread = rt_thread();
    return state;
}

RT_INLINE u64 take_signals(struct rt_scratch *state)
{
    u64 signals = RT_CONSTANT(raises) ? state->signals : 0;
    if (signals)
        state->signals = 0;
    return signals;
}

/* Few instructions have a second probe. Without this loop around it, the first one's code knows more. */
RT_COLD u64 rt_fire_chain(u64 scratch, u64 site)
{
    for (; site && !rt_scratch(scratch)->done; site = ((struct rt_site *)rt_at(site))->next)
        rt_fire_site(scratch, site, 0);
    return 0;
}

/* At a patched instruction. The scratch area has just been taken, holds the thread's registers, and is for the caller
 * to give back. Returns the signals to raise after that. */
u64 rt_on_site(u64 scratch, u64 site)
{
    u64 identity = RT_CONSTANT(follows) ? RT_IS_OWNER : rt_identity();
    if (identity != RT_IS_OWNER)
        return identity == RT_IS_BORROWER ? 0 : helper_abandon();
    struct rt_scratch *state = start(scratch, RT_FIRING_USER_REGISTERS);
    if (RT_CONSTANT(filters_sites) && !rt_passes_filter(scratch, ((struct rt_site *)rt_at(site))->filter))
        return 0;
    rt_fire_site(scratch, site, 0);
    u64 next = ((struct rt_site *)rt_at(site))->next;
    if (next)
        rt_fire_chain(scratch, next);
    return take_signals(state);
}

/* A process may have reserved them all, or have overwritten them. */
RT_INLINE u64 take_scratch(u64 cpu)
{
    u64 scratch = 0;
    do
        scratch = rt_find_scratch(cpu, RT_RESERVED_BY_TRACER) ?: rt_find_scratch(cpu, RT_UNRESERVED);
    while (scratch && !rt_try_scratch(rt_scratch(scratch)));
    return scratch;
}

/* BEGIN, END and tick, in the tracer itself. `pc` is arg1 of a tick. Returns whether it found a scratch area. */
u64 rt_on_request(u64 cpu, u64 probe, u64 flags, u64 pc)
{
    u64 scratch = take_scratch(cpu);
    if (!scratch)
        return false;
    struct rt_scratch *state = start(scratch, flags);
    state->cpu = cpu;
    rt_enter_probe(state, probe);
    state->stack_pointer = 0;
    for (unsigned index = 0; index < RT_ARGUMENTS; index++)
        state->arguments[index] = index == 1 ? pc : 0;
    rt_clauses(scratch, 0);
    u64 signals = take_signals(state);
    rt_release_scratch(state);
    if (signals)
        rt_send_signals(signals);
    return true;
}

/* A process gets only the sites that are meant for it, but a child inherits those that are for its parent alone. */
u64 rt_passes_filter(u64 scratch, u64 filter)
{
    return !(filter & RT_FILTER_PROCESS) || rt_pid(scratch) == filter - RT_FILTER_PROCESS;
}

u64 rt_istarget(__attribute__((unused)) u64 scratch)
{
    return !RT_CONSTANT(is_in_tracer);
}
