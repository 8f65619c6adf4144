/* Finds the goroutine that a thread is running: see probe/goroutine.h. */
#include "probe/goroutine.h"
#include "probe/runtime.h"

/* 0 if it cannot be read. */
__attribute__((noinline)) u64 rt_peek(u64 scratch, u64 address)
{
    return rt_read_user(scratch + offsetof(struct rt_scratch, word), address, sizeof(u64)) ? rt_scratch(scratch)->word
                                                                                           : 0;
}

/* A site in Go code leaves its file's layout for the probes of that process that are elsewhere. */
RT_INLINE u64 find_layout(u64 scratch)
{
    const struct rt_scratch *state = rt_scratch(scratch);
    const struct rt_site *site = rt_at(state->site);
    struct rt_goroutine_owners *owners = 0;
    u64 process = rt_pid(scratch);
    u64 *known =
        rt_aligned(RT_CONSTANT(goroutine_owners) + process % (sizeof owners->processes / sizeof(u64)) * sizeof(u64));
    u64 entry = RT_READ(*known);
    if (site->probe != state->probe || !site->go_layout)
        return entry >> 32 == process ? (u32)entry : 0;
    if (entry != (process << 32 | site->go_layout))
        RT_READ(*known) = process << 32 | site->go_layout;
    return site->go_layout;
}

/* The thread's own g may be the scheduler's or a signal handler's. The process may also have run another program by
 * now, so the two records must lead to each other. */
RT_COLD u64 rt_find_goroutine(u64 scratch)
{
    u64 offset = find_layout(scratch);
    if (!offset || !rt_has_memory(scratch))
        return 0;
    const struct rt_go_layout *layout = rt_at(offset);
    u64 pointer = layout->thread_offset ? rt_thread_pointer(scratch) : 0;
    u64 own = pointer ? rt_peek(scratch, pointer + layout->thread_offset) : rt_goroutine_register(scratch);
    u64 thread = own ? rt_peek(scratch, own + layout->m) : 0;
    u64 running = thread ? rt_peek(scratch, thread + layout->curg) : 0;
    if (!running || (running != own && rt_peek(scratch, running + layout->m) != thread))
        return 0;
    return rt_peek(scratch, running + layout->goid);
}

u64 rt_goid(u64 scratch)
{
    struct rt_scratch *state = rt_scratch(scratch);
    if (!state->goroutine)
        state->goroutine = rt_find_goroutine(scratch) + 1;
    return state->goroutine - 1;
}

/* What the key of a self-> variable has for its thread. */
u64 rt_variable_owner(u64 scratch, u64 variable)
{
    u64 owners = RT_CONSTANT(goroutine_owners);
    u64 id = rt_get(owners + sizeof(struct rt_goroutine_owners) + variable) ? rt_goid(scratch) : 0;
    return id ? rt_goroutine_key(rt_pid(scratch), id) : rt_scratch(scratch)->thread;
}

u64 rt_has_goroutines(__attribute__((unused)) u64 scratch)
{
    return true;
}

u64 rt_end_goroutine(u64 scratch, void *context)
{
    RT_READ(rt_scratch(scratch)->ends_goroutine) = true;
    if (rt_goid(scratch))
        rt_forget_goroutine(scratch, context);
    RT_READ(rt_scratch(scratch)->ends_goroutine) = false;
    return 0;
}
