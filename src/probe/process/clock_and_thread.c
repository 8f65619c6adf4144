/* The clock, and the current thread. What a sandbox keeps a probe from asking the kernel, it asks the tracer. */
#include "probe/process/process.h"

#include "machine/kernel_registers.h"

enum { SIGNAL_STOP = 19, LAST_SIGNAL = 64 };
enum { MONOTONIC_CLOCK = 1, THREAD_CPU_CLOCK = 3 };

RT_COLD u64 rt_ask_clock(u64 call, u64 clock, u64 query)
{
    u64 time[2] = {0, 0};
    if (helper_syscall(call, (const u64[6]){clock, (u64)time}) < 0)
        return rt_query(query, 0, 0, 0);
    return time[0] * RT_SECOND + time[1];
}

u64 rt_clock(void)
{
    return helper_clock() ?: rt_ask_clock(RT_SYSTEM_CLOCK, MONOTONIC_CLOCK, RT_QUERY_CLOCK);
}

u64 rt_vtimestamp(__attribute__((unused)) u64 scratch)
{
    return rt_ask_clock(RT_SYSTEM_CPU_CLOCK, THREAD_CPU_CLOCK, RT_QUERY_CPU_CLOCK);
}

u64 rt_pid(__attribute__((unused)) u64 scratch)
{
    s64 process = rt_may_be_borrower() ? SYSCALL(GETPID, 0) : rt_gate()->process;
    return process < 0 ? helper_abandon() : (u64)process;
}

/* The tracer cannot tell which thread is asking. */
u64 rt_ask_thread(void)
{
    s64 thread = SYSCALL(GETTID, 0);
    return thread > 0 ? (u64)thread : helper_abandon();
}

u64 rt_tid(__attribute__((unused)) u64 scratch)
{
    return rt_thread();
}

u64 rt_ppid(__attribute__((unused)) u64 scratch)
{
    s64 parent = SYSCALL(GETPPID, 0);
    return parent < 0 ? rt_query(RT_QUERY_PARENT, 0, 0, 0) : (u64)parent;
}

u64 rt_rand(u64 scratch)
{
    struct rt_scratch *state = rt_scratch(scratch);
    state->random = (state->random ? state->random : rt_clock()) * 6364136223846793005 + 1442695040888963407;
    return state->random >> 33;
}

/* These two set the filters of enum site_filter. The first says that this engine has them. */
u64 rt_skip_firings(__attribute__((unused)) u64 scratch, u64 count)
{
    RT_READ(rt_gate()->firings_to_skip) = count;
    return true;
}

u64 rt_await_argument(__attribute__((unused)) u64 scratch, u64 value)
{
    RT_READ(rt_gate()->awaited_argument) = value;
    return 0;
}

/* The signal waits until the scratch area is free, since its handler may never return and a stop may last. */
u64 rt_raise(u64 scratch, u64 signal)
{
    if (signal > LAST_SIGNAL || SYSCALL(TKILL, rt_thread(), 0) < 0)
        return rt_fail(scratch, RT_FAULT_ILLEGAL, signal);
    rt_scratch(scratch)->signals |= signal ? UINT64_C(1) << (signal - 1) : 0;
    return 0;
}

u64 rt_signal_thread(u64 scratch, u64 signal)
{
    return rt_raise(scratch, signal);
}

u64 rt_stop(u64 scratch)
{
    return rt_raise(scratch, SIGNAL_STOP);
}

u64 rt_send_signals(u64 signals)
{
    s64 thread = SYSCALL(GETTID, 0);
    for (u64 signal = 1; signals; signal++, signals >>= 1)
        if (signals & 1)
            SYSCALL(TKILL, thread > 0 ? (u64)thread : thread_at_hand(), signal);
    return 0;
}

/* `index` is of a word of struct pt_regs. */
u64 rt_user_register(u64 scratch, u64 index)
{
    const struct rt_scratch *state = rt_scratch(scratch);
    return state->flags & RT_FIRING_USER_REGISTERS ? state->registers[register_at_word(index)] : 0;
}

/* None of our code changes a vector register. */
u64 rt_vector_word(__attribute__((unused)) u64 scratch, u64 index, __attribute__((unused)) u64 label)
{
    return helper_vector_word(index);
}

u64 rt_goroutine_register(u64 scratch)
{
    return rt_scratch(scratch)->registers[REGISTER_GOROUTINE];
}

u64 rt_thread_pointer(__attribute__((unused)) u64 scratch)
{
    return RT_CONSTANT(reads_thread_pointer) ? helper_thread_pointer() : 0;
}

u64 rt_read_kernel(__attribute__((unused)) u64 to, __attribute__((unused)) u64 address,
                   __attribute__((unused)) u64 size)
{
    return false;
}

u64 rt_read_kernel_string(__attribute__((unused)) u64 to, __attribute__((unused)) u64 address,
                          __attribute__((unused)) u64 size)
{
    return false;
}

/* A probe in a process interrupts no kernel code. */
u64 rt_append_stack(__attribute__((unused)) u64 scratch, __attribute__((unused)) void *context, u64 to,
                    __attribute__((unused)) u64 most)
{
    *(u64 *)rt_at(to) = 0;
    return to + 8;
}

u64 rt_stackdepth(__attribute__((unused)) u64 scratch, __attribute__((unused)) void *context)
{
    return 0;
}

u64 rt_caller(__attribute__((unused)) u64 scratch, __attribute__((unused)) void *context)
{
    return 0;
}

u64 rt_new_mask(void)
{
    return (__sync_fetch_and_add(&rt_gate()->nonce, 1) + ((u64)rt_gate()->process << 40)) * 0x9e3779b97f4a7c15;
}
