/* For a run in which the kernel alone decides where probes fire, and no loader is held. */
#include "probe/kernel/firing.h"

u64 rt_istarget(__attribute__((unused)) u64 scratch)
{
    return false;
}

u64 rt_task_watched(u64 scratch, u64 task)
{
    return !task || rt_task_pid(scratch, task) != RT_CONSTANT(tracer);
}

u64 rt_passes_filter(__attribute__((unused)) u64 scratch, __attribute__((unused)) u64 filter)
{
    return true;
}

u64 rt_hold(__attribute__((unused)) u64 hold, __attribute__((unused)) u64 address)
{
    return 0;
}
