/* Who the thread is, where the kernel's helpers cannot say: for a probe that speaks for another thread than the
 * current one, and for a tracer in a PID namespace of its own. */
#include "probe/kernel/kernel.h"

u64 rt_pid(u64 scratch)
{
    return rt_task_pid(scratch, rt_scratch(scratch)->thread);
}

u64 rt_tid(u64 scratch)
{
    return rt_task_tid(scratch, rt_scratch(scratch)->thread);
}

u64 rt_has_memory(u64 scratch)
{
    return kernel_word(rt_scratch(scratch)->thread + RT_OFFSET(task_struct, mm)) ==
           kernel_word(helper_task() + RT_OFFSET(task_struct, mm));
}

RT_INLINE u64 credentials(u64 scratch)
{
    return kernel_word(rt_scratch(scratch)->thread + RT_OFFSET(task_struct, cred));
}

u64 rt_uid(u64 scratch)
{
    return kernel_int(credentials(scratch) + RT_OFFSET(cred, uid));
}

u64 rt_gid(u64 scratch)
{
    return kernel_int(credentials(scratch) + RT_OFFSET(cred, gid));
}

u64 rt_execname(u64 scratch, u64 out)
{
    return rt_task_name(out, rt_scratch(scratch)->thread);
}
