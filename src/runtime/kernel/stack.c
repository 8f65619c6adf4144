/* The kernel's stack. */
#include "runtime/kernel/kernel.h"

/* Writes at most `most` addresses, and returns how many. */
RT_INLINE u64 kernel_frames(u64 frame, void *context, u64 to, u64 most)
{
    if (!(rt_frame(frame)->flags & RT_FRAME_KERNEL_STACK))
        return 0;
    long size = helper_stack(context, rt_at(to), rt_bounded(8 * most), 0);
    return size > 0 ? (u64)size / 8 : 0;
}

/* Writes a FIELD_STACK, and returns its end. */
u64 rt_append_stack(u64 frame, void *context, u64 to, u64 most)
{
    u64 count = kernel_frames(frame, context, to + 8, most);
    *(u64 *)rt_at(to) = count;
    return to + 8 + 8 * count;
}

u64 rt_stackdepth(u64 frame, void *context)
{
    return kernel_frames(frame, context, rt_work(frame), RT_CONSTANT(most_frames));
}

u64 rt_caller(u64 frame, void *context)
{
    return kernel_frames(frame, context, rt_work(frame), 2) > 1 ? *(u64 *)rt_at(rt_work(frame) + 8) : 0;
}
