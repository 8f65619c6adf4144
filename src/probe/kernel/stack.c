/* The kernel's stack. At a tracepoint it starts with frames of the tracing itself: the probe's own, and then those of
 * the functions that call it. How many depends on the kernel and on who else traces, so they are told by address. */
#include "probe/binary_search.h"
#include "probe/kernel/kernel.h"
#include "probe/walker.h"

struct skipping {
    u64 frames, skipped;
};

RT_INLINE bool is_tracing_code(u64 address)
{
    const struct rt_stacks *stacks = rt_aligned(RT_CONSTANT(stacks));
    u64 bounds = stacks->tracing_code;
    u64 bound = rt_search(bounds, stacks->tracing_code_count, sizeof(u32), sizeof(u32), (u32)address);
    return bounds && (bound - bounds) / sizeof(u32) % 2 == 0 && *(u32 *)rt_at(bound) <= (u32)address;
}

RT_LOOP(skip_frame, struct skipping)
{
    if (!is_tracing_code(*(u64 *)rt_at(state->frames + 8 * index) - 1))
        return !state->skipped;
    state->skipped = index + 1;
    return true;
}

/* Gathers up to one more than `most` addresses in the work area, and returns how many. They start at found_frames(). */
RT_INLINE u64 kernel_frames(u64 scratch, void *context, u64 most)
{
    u64 flags = rt_scratch(scratch)->flags;
    struct skipping *state = rt_loop_state(scratch);
    *state = (struct skipping){.frames = rt_work(scratch)};
    if (!(flags & RT_FIRING_KERNEL_STACK))
        return 0;
    long size = helper_stack(context, rt_at(rt_work(scratch)), rt_bounded(8 * (most + 1 + RT_TRACING_FRAMES)), 0);
    u64 count = size > 0 ? (u64)size / 8 : 0;
    if (!(flags & RT_FIRING_EXACT_STACK))
        rt_repeat(rt_min(count, RT_TRACING_FRAMES), skip_frame, state);
    return rt_min(count - state->skipped, most + 1);
}

RT_INLINE u64 found_frames(u64 scratch)
{
    return rt_work(scratch) + 8 * ((struct skipping *)rt_loop_state(scratch))->skipped;
}

/* Writes a FIELD_STACK, and returns its end. Unless `wants_all`, reaching `most` is no cut. */
u64 rt_append_stack(u64 scratch, void *context, u64 to, u64 most, u64 wants_all)
{
    u64 count = kernel_frames(scratch, context, most);
    rt_copy_bytes(to + 8, found_frames(scratch), 8 * count);
    if (count > most && wants_all)
        *(u64 *)rt_at(to + 8 + 8 * most) = RT_CUT_MARK + RT_CUT_TOO_DEEP;
    else
        count = rt_min(count, most);
    *(u64 *)rt_at(to) = count;
    return to + 8 + 8 * count;
}

u64 rt_stackdepth(u64 scratch, void *context)
{
    return kernel_frames(scratch, context, RT_CONSTANT(most_frames) - 1);
}

u64 rt_caller(u64 scratch, void *context)
{
    return kernel_frames(scratch, context, 1) > 1 ? *(u64 *)rt_at(found_frames(scratch) + 8) : 0;
}

/* The kernel has no way to read a process's stack in place. */
u64 rt_quick_frames(__attribute__((unused)) u64 scratch, __attribute__((unused)) u64 to,
                    __attribute__((unused)) u64 most)
{
    return 0;
}
