/* The process's side of probe/mailbox.h. */
#include "probe/process/process.h"

enum { WAIT = 0, WAKE = 1 };

#define NAP UINT64_C(20000000)
#define PATIENCE RT_SECOND
#define PATIENCE_WHILE_SERVED (20 * PATIENCE)

/* One caller that gives up spares the rest their wait, until the tracer is back. */
RT_INLINE bool is_worth_waiting(const struct rt_wait_time *time)
{
    u32 attendance = RT_READ(rt_mailbox()->attendance);
    if (attendance == RT_UNATTENDED || !(RT_READ(rt_control()->owner) << 2))
        return false;
    if (time->elapsed < (attendance == RT_BEING_SERVED ? PATIENCE_WHILE_SERVED : PATIENCE))
        return true;
    __sync_val_compare_and_swap(&rt_mailbox()->attendance, attendance, RT_UNATTENDED);
    return false;
}

RT_INLINE bool holds_parent_up(void)
{
    u32 process = rt_gate()->process;
    return process && RT_READ(rt_mailbox()->stopping) == process && SYSCALL(GETPID, 0) != process;
}

RT_INLINE void nap(u32 *word, u32 value, struct rt_wait_time *time)
{
    u64 span[2];
    span[0] = 0;
    span[1] = NAP;
    bool may_sleep = SYSCALL(WAIT, (u64)word, WAIT, value, (u64)span) != RT_FORBIDDEN;
    if (!may_sleep)
        helper_spin();
    rt_note_waiting(time, may_sleep ? NAP : RT_SPIN_TIME);
}

RT_INLINE struct rt_call *take_call(struct rt_wait_time *time)
{
    for (; is_worth_waiting(time); nap(&rt_mailbox()->rings, RT_READ(rt_mailbox()->rings), time)) {
#pragma nounroll
        for (struct rt_call *call = rt_mailbox()->calls; call < rt_mailbox()->calls + RT_CALLS; call++) {
            u32 state = RT_READ(call->state) & -RT_CALL_ROUND;
            if (__sync_val_compare_and_swap(&call->state, state, state + RT_CALL_FILLING) == state)
                return call;
        }
    }
    return 0;
}

/* The tracer itself frees the call of a watch, which has no answer, and any call that is left after it was taken. */
RT_INLINE u64 await_answer(struct rt_call *call, u32 round, u64 reason, struct rt_wait_time *time)
{
    bool is_exec = reason >= RT_WATCH_EXECVE && reason <= RT_WATCH_FEXECVE;
    for (u32 state; (state = RT_READ(call->state)) - round < RT_CALL_ROUND; nap(&call->state, state, time)) {
        if (state == round + RT_CALL_ANSWERED) {
            u64 answer = RT_READ(call->answer);
            return __sync_val_compare_and_swap(&call->state, state, round + RT_CALL_ROUND) == state ? answer
                                                                                                    : RT_NO_ANSWER;
        }
        if (!is_worth_waiting(time) || (is_exec && holds_parent_up())) {
            state = __sync_val_compare_and_swap(&call->state, round + RT_CALL_WAITING, round + RT_CALL_ROUND);
            return is_exec && state != round + RT_CALL_WAITING ? 0 : RT_NO_ANSWER;
        }
    }
    return reason >= RT_REQUEST_FILTER ? RT_NO_ANSWER : 0;
}

u64 rt_ring(void)
{
    __sync_fetch_and_add(&rt_mailbox()->rings, 1);
    return SYSCALL(WAKE, (u64)&rt_mailbox()->rings, WAKE, INT32_MAX);
}

u64 rt_call_tracer(u64 reason, u64 number, u64 address, u64 size)
{
    struct rt_wait_time time = {0, 0};
    struct rt_call *call = take_call(&time);
    if (!call)
        return RT_NO_ANSWER;
    u32 round = call->state & -RT_CALL_ROUND;
    s64 thread = SYSCALL(GETTID, 0);
    call->reason = reason;
    call->process = rt_gate()->process;
    call->thread = thread > 0 ? (u64)thread : thread_at_hand() ?: call->process;
    call->number = (int32_t)number;
    call->size = size;
    call->address = address;
    call->gate = (u64)rt_gate();
    __sync_fetch_and_add(&call->state, RT_CALL_WAITING - RT_CALL_FILLING);
    rt_ring();
    return await_answer(call, round, reason, &time);
}

u64 rt_query(u64 reason, u64 number, u64 address, u64 size)
{
    if (RT_CONSTANT(is_in_tracer))
        return 0;
    u64 answer = rt_call_tracer(reason, number, address, size);
    return answer == RT_NO_ANSWER ? helper_abandon() : answer;
}
