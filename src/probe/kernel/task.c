/* What can be said of any task, by reading its structures. */
#include "probe/kernel/kernel.h"

enum { COMMAND_SIZE = 16, NAMESPACE_DEPTH = 33, ANCESTOR_LIMIT = 1024, NUMBER_SIZE = 16 };

struct numbering {
    u64 numbers, id;
};

/* A struct pid has a number for each namespace from the first down to the task's own. */
RT_LOOP(find_number, struct numbering)
{
    u64 number = state->numbers + index * NUMBER_SIZE;
    u64 namespace = kernel_word(number + RT_OFFSET(upid, ns));
    if (kernel_int(namespace + RT_OFFSET(pid_namespace, ns) + RT_OFFSET(ns_common, inum)) != RT_CONSTANT(pid_namespace))
        return true;
    state->id = kernel_int(number + RT_OFFSET(upid, nr));
    return false;
}

/* Ids are as the tracer's namespace has them. A task outside it has the id 0. */
u64 rt_task_tid(u64 scratch, u64 task)
{
    if (!RT_CONSTANT(pid_namespace))
        return kernel_int(task + RT_OFFSET(task_struct, pid));
    u64 pid = kernel_word(task + RT_OFFSET(task_struct, thread_pid));
    struct numbering *state = rt_loop_state(scratch);
    *state = (struct numbering){pid + RT_OFFSET(pid, numbers), 0};
    rt_repeat(rt_min(kernel_int(pid + RT_OFFSET(pid, level)) + 1, NAMESPACE_DEPTH), find_number, state);
    return state->id;
}

u64 rt_task_pid(u64 scratch, u64 task)
{
    if (!RT_CONSTANT(pid_namespace))
        return kernel_int(task + RT_OFFSET(task_struct, tgid));
    return rt_task_tid(scratch, kernel_word(task + RT_OFFSET(task_struct, group_leader)));
}

RT_INLINE u64 parent_of(u64 task)
{
    return kernel_word(task + RT_OFFSET(task_struct, real_parent));
}

u64 rt_ppid(u64 scratch)
{
    return rt_task_pid(scratch, parent_of(rt_scratch(scratch)->thread));
}

struct ancestry {
    u64 scratch, task, wanted, found;
};

RT_LOOP(climb, struct ancestry)
{
    u64 task = state->task;
    state->found =
        rt_task_tid(state->scratch, kernel_word(task + RT_OFFSET(task_struct, group_leader))) == state->wanted;
    state->task = parent_of(task);
    return !state->found && state->task && state->task != task;
}

u64 rt_progenyof(u64 scratch, u64 pid)
{
    struct ancestry *state = rt_outer_loop_state(scratch);
    *state = (struct ancestry){scratch, rt_scratch(scratch)->thread, pid, false};
    rt_repeat(ANCESTOR_LIMIT, climb, state);
    return state->found;
}

u64 rt_task_name(u64 out, u64 task)
{
    rt_read_kernel_string(out, task + RT_OFFSET(task_struct, comm), COMMAND_SIZE);
    return rt_finish_string(out, out + COMMAND_SIZE - 1);
}

RT_LOOP(join_argument, u64)
{
    u8 *character = rt_at(*state + index);
    if (!*character)
        *character = ' ';
    return true;
}

/* Only the current process's memory can be read. Any other task goes by its name. */
u64 rt_d_execargs(u64 scratch, u64 out, u64 task)
{
    if (!task)
        return rt_fail(scratch, RT_FAULT_BAD_ADDRESS, 0);
    u64 memory = kernel_word(task + RT_OFFSET(task_struct, mm));
    u64 start = kernel_word(memory + RT_OFFSET(mm_struct, arg_start));
    u64 size = rt_min(kernel_word(memory + RT_OFFSET(mm_struct, arg_end)) - start, rt_string_size());
    if (!memory || !size || memory != kernel_word(helper_task() + RT_OFFSET(task_struct, mm)) ||
        !rt_read_user(out, start, size))
        return rt_task_name(out, task);
    u64 *state = rt_loop_state(scratch);
    *state = out;
    rt_repeat(size - 1, join_argument, state);
    return rt_finish_string(out, out + size - 1);
}

u64 rt_execargs(u64 scratch, u64 out)
{
    return rt_d_execargs(scratch, out, rt_scratch(scratch)->thread);
}

u64 rt_per_cpu(u64 scratch, u64 pointer)
{
    return pointer + rt_load(scratch, RT_SYMBOL(__per_cpu_offset), 8 * rt_scratch(scratch)->cpu, 8);
}
