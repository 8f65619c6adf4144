/* The clock, the current thread, and memory that is not ours. */
#include "probe/kernel/kernel.h"
#include "probe/ring.h"

enum { COMMAND_SIZE = 16, SIGNAL_STOP = 19, RESERVE_ATTEMPTS = 4 * RT_LEVELS };

u64 rt_clock(void)
{
    return helper_clock();
}

u64 rt_rand(__attribute__((unused)) u64 scratch)
{
    return helper_random() >> 1;
}

/* A uprobe has trapped by the time that a filter could be asked, so this engine has none. */
u64 rt_skip_firings(__attribute__((unused)) u64 scratch, __attribute__((unused)) u64 count)
{
    return false;
}

u64 rt_await_argument(__attribute__((unused)) u64 scratch, __attribute__((unused)) u64 value)
{
    return 0;
}

u64 rt_curthread(u64 scratch)
{
    return rt_scratch(scratch)->thread;
}

u64 rt_pid(__attribute__((unused)) u64 scratch)
{
    return helper_pid_and_tid() >> 32;
}

u64 rt_tid(__attribute__((unused)) u64 scratch)
{
    return (u32)helper_pid_and_tid();
}

u64 rt_uid(__attribute__((unused)) u64 scratch)
{
    return (u32)helper_gid_and_uid();
}

u64 rt_gid(__attribute__((unused)) u64 scratch)
{
    return helper_gid_and_uid() >> 32;
}

u64 rt_execname(__attribute__((unused)) u64 scratch, u64 out)
{
    helper_command(rt_at(out), COMMAND_SIZE);
    return rt_string_size() < COMMAND_SIZE ? rt_finish_string(out, out + COMMAND_SIZE - 1) : out;
}

/* A uprobe can be preempted between reading the total and the start of the slice. */
u64 rt_vtimestamp(u64 scratch)
{
    const struct rt_scratch *state = rt_scratch(scratch);
    struct rt_cpu *cpu = cpu_state(state->cpu);
    u64 now = rt_timestamp(scratch);
    u64 total = 0;
    u64 start = 0;
    for (unsigned attempt = 0; attempt < 4 && (attempt == 0 || start != RT_READ(cpu->slice_start)); attempt++) {
        start = __sync_val_compare_and_swap(&cpu->slice_start, 0, now);
        total = rt_add_virtual_time(state->thread, 0, true);
    }
    if (!total)
        return rt_drop(scratch, RT_DROP_VARIABLE);
    return total + (start && now > start ? now - start : 0);
}

/* A kernel thread has no registers of a process, and reads as zero. */
u64 rt_user_register(u64 scratch, u64 index)
{
    const struct rt_scratch *state = rt_scratch(scratch);
    return kernel_word(registers_of(scratch, state->thread) + 8 * index) +
           (8 * index == KERNEL_REGISTERS_PC ? state->pc_shift : 0);
}

/* They are still in the processor, where no program can read them. */
u64 rt_vector_word(u64 scratch, __attribute__((unused)) u64 index, u64 label)
{
    return rt_fail(scratch, RT_FAULT_VECTOR_REGISTER, label);
}

u64 rt_goroutine_register(u64 scratch)
{
    return rt_scratch(scratch)->thread == helper_task()
               ? rt_user_register(scratch, KERNEL_REGISTERS_GOROUTINE / sizeof(u64))
               : 0;
}

u64 rt_thread_pointer(u64 scratch)
{
    return kernel_word(rt_scratch(scratch)->thread + RT_OFFSET(task_struct, thread) + THREAD_POINTER_OFFSET);
}

u64 rt_raise(u64 scratch, u64 signal)
{
    return helper_signal(signal) == 0 ? 0 : rt_fail(scratch, RT_FAULT_ILLEGAL, signal);
}

u64 rt_signal_thread(u64 scratch, u64 signal)
{
    return helper_signal_thread(signal) == 0 ? 0 : rt_fail(scratch, RT_FAULT_ILLEGAL, signal);
}

u64 rt_stop(u64 scratch)
{
    return rt_raise(scratch, SIGNAL_STOP);
}

u64 rt_read_kernel(u64 to, u64 address, u64 size)
{
    return helper_read_kernel(rt_at(to), rt_bounded(size), address) == 0;
}

u64 rt_read_kernel_string(u64 to, u64 address, u64 size)
{
    return helper_read_kernel_string(rt_at(to), rt_bounded(size), address) > 0;
}

/* These two fail on a page that is not present. */
u64 rt_read_user(u64 to, u64 address, u64 size)
{
    return helper_read_user(rt_at(to), rt_bounded(size), address) == 0;
}

u64 rt_read_user_string(__attribute__((unused)) u64 scratch, u64 to, u64 address, u64 size)
{
    return helper_read_user_string(rt_at(to), rt_bounded(size), address) > 0;
}

u64 rt_write_user(u64 address, u64 from, u64 size)
{
    return helper_write_user(address, rt_at(from), rt_bounded(size - 1) + 1) == 0;
}

/* The kernel never waits. */
u64 rt_reserve_again(u64 offset, u64 size, u64 room)
{
    s64 position = -1;
    for (unsigned attempt = 0; attempt < RESERVE_ATTEMPTS && position < 0; attempt++)
        position = rt_try_to_reserve(rt_aligned(offset), size, room);
    return position;
}
