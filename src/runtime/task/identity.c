/* Who the thread is, where the kernel's helpers cannot say: for a probe that speaks for another thread than the
 * current one, and for a tracer in a PID namespace of its own. */
#include "runtime/kernel/kernel.h"

u64 rt_pid(u64 frame)
{
    return rt_task_pid(frame, rt_frame(frame)->thread);
}

u64 rt_tid(u64 frame)
{
    return rt_task_tid(frame, rt_frame(frame)->thread);
}

RT_INLINE u64 credentials(u64 frame)
{
    return kernel_word(rt_frame(frame)->thread + RT_OFFSET(task_struct, cred));
}

u64 rt_uid(u64 frame)
{
    return kernel_int(credentials(frame) + RT_OFFSET(cred, uid));
}

u64 rt_gid(u64 frame)
{
    return kernel_int(credentials(frame) + RT_OFFSET(cred, gid));
}

u64 rt_execname(u64 frame, u64 out)
{
    return rt_task_name(out, rt_frame(frame)->thread);
}
