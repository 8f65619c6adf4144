/* sched:::change-pri. The kernel has no tracepoint for it, so the priority of the thread that a system call names is
 * compared before and after the call. In its rt_wait, `start` is that thread and `flags` its priority before. */
#include "probe/kernel/calls.h"
#include "probe/kernel/waits.h"

/* From the kernel's xarray.h and pid.h. Four levels hold any process id. */
enum { ENTRY_KIND = 3, ENTRY_IS_NODE = 2, SLOTS = 64, LEVELS = 4, NUMBER_SIZE = 16 };

/* The thread that has this id in the current thread's PID namespace, or 0. */
RT_INLINE u64 find_task(u32 id)
{
    u64 own = kernel_word(helper_task() + RT_OFFSET(task_struct, thread_pid));
    u64 number = own + RT_OFFSET(pid, numbers) + (u64)NUMBER_SIZE * kernel_int(own + RT_OFFSET(pid, level));
    u64 ids = kernel_word(number + RT_OFFSET(upid, ns)) + RT_OFFSET(pid_namespace, idr);
    u64 entry = kernel_word(ids + RT_OFFSET(idr, idr_rt) + RT_OFFSET(xarray, xa_head));
    for (unsigned level = 0; level < LEVELS && (entry & ENTRY_KIND) == ENTRY_IS_NODE; level++) {
        u64 node = entry - ENTRY_IS_NODE;
        u64 slot = (u64)id >> (kernel_int(node + RT_OFFSET(xa_node, shift)) & 63);
        entry = kernel_word(node + RT_OFFSET(xa_node, slots) + sizeof(u64) * (slot % SLOTS));
    }
    u64 link = kernel_word(entry + RT_OFFSET(pid, tasks));
    return link ? link - RT_OFFSET(task_struct, pid_links) : 0;
}

RT_INLINE u64 priority_of(u64 task)
{
    return (int)kernel_int(task + RT_OFFSET(task_struct, prio));
}

int rt_on_priority_call(const u64 *arguments)
{
    const struct rt_listed_call *call = listed_call(arguments[1]);
    if (!call)
        return 0;
    u32 id = call_operand(arguments[0], call->handle);
    u64 task = id ? find_task(id) : helper_task();
    u64 offset = task ? rt_begin_wait(wait_key(helper_task(), WAIT_FOR_PRIORITY)) : 0;
    if (offset) {
        wait_at(offset)->start = task;
        wait_at(offset)->flags = priority_of(task);
    }
    return 0;
}

int rt_on_priority_return(const u64 *arguments)
{
    if (!listed_call(kernel_word(arguments[0] + KERNEL_REGISTERS_CALL_NUMBER)))
        return 0;
    u64 known = rt_find_wait(wait_key(helper_task(), WAIT_FOR_PRIORITY));
    u64 task = wait_at(known)->start;
    u64 before = wait_at(known)->flags;
    end_wait(known);
    u64 after = priority_of(task);
    bool has_changed = known && arguments[1] == 0 && after != before;
    u64 scratch = has_changed ? claim_if_running(RT_CONSTANT(dispatch), RT_FIRING_KERNEL_STACK) : 0;
    if (!scratch)
        return 0;
    set_arguments(rt_scratch(scratch), task, before);
    rt_scratch(scratch)->arguments[2] = after;
    return run(scratch, (void *)arguments);
}
