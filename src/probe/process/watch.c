/* The sites that are no probes: see enum rt_watch. */
#include "probe/process/mappings.h"

enum { FROM_CWD = -100 };

#define ARGUMENT(index) head->registers[register_of_argument(index)]

RT_INLINE void call_or_count(u64 watch, u64 number, u64 path)
{
    if (rt_call_tracer(watch, number, path, 0) == RT_NO_ANSWER)
        __sync_fetch_and_add(&rt_mailbox()->unanswered, 1);
}

/* A child of vfork() has its parent's gate. */
RT_INLINE void note_exec(bool is_under_way)
{
    u32 process = rt_gate()->process;
    if (SYSCALL(GETPID, 0) == process)
        RT_READ(rt_mailbox()->leavers[process % RT_LEAVERS]) = is_under_way ? process : 0;
}

/* A library that the tracer has not examined may make any system call unseen, and may lie where another did. */
RT_INLINE void note_load(const struct rt_stack_head *head)
{
    if (rt_call_tracer(RT_WATCH_LOADER, 0, 0, 0) != RT_NO_ANSWER)
        return;
    rt_restrict(head, &rt_gate()->passing, RT_NOTHING_ALLOWED);
    RT_READ(rt_mailbox()->has_unheard_loads) = true;
    forget_own_mappings();
}

RT_INLINE void note_family(u64 watch, const u64 *registers)
{
    if (watch == RT_WATCH_FORKED) {
        if (RT_CONSTANT(follows) && (int32_t)registers[REGISTER_RESULT] > 0)
            rt_call_tracer(watch, registers[REGISTER_RESULT], 0, 0);
    } else if (!RT_CONSTANT(follows)) {
        note_exec(watch != RT_WATCH_EXEC_FAILED);
    } else if (watch == RT_WATCH_EXECVE) {
        call_or_count(watch, FROM_CWD, registers[register_of_argument(0)]);
    } else {
        call_or_count(watch, registers[register_of_argument(0)],
                      watch == RT_WATCH_EXECVEAT ? registers[register_of_argument(1)] : 0);
    }
}

RT_INLINE bool has_other_firings(const struct rt_stack_head *head)
{
    RT_EACH_LOCK(lock)
        if (RT_READ(lock->holder) && lock != head->lock)
            return true;
    return false;
}

/* A child that is not followed gives up the shared memory, which would count against its limits and show it its
 * parent's trace. Only the tracer can tell whether a firing that it has inherited will go on. */
RT_INLINE void note_birth(const struct rt_stack_head *head)
{
    if (RT_READ(rt_gate()->lasting.imposed) & RT_DETACHED)
        RT_READ(rt_gate()->state) = RT_GATE_CLOSED;
    else if (RT_CONSTANT(follows))
        call_or_count(RT_WATCH_NEWBORN, thread_at_hand(), 0);
    else if (has_other_firings(head))
        rt_call_tracer(RT_WATCH_NEWBORN, 0, 0, 0);
    if (__sync_val_compare_and_swap(&rt_gate()->state, RT_GATE_NEW, RT_GATE_CLOSED) == RT_GATE_NEW &&
        !RT_CONSTANT(follows) && !has_other_firings(head))
        SYSCALL(UNMAP, (u64)rt_memory, RT_CONSTANT(shared_size));
}

u64 rt_on_watch(u64 watch, struct rt_stack_head *head, u64 signals)
{
    if (watch == RT_WATCH_CALL)
        return rt_before_call(head);
    if (watch == RT_WATCH_CALL_ENDED)
        return rt_after_call(head);
    if (watch == RT_WATCH_32_BIT_CALL)
        return rt_restrict(head, &rt_gate()->lasting, RT_NOTHING_ALLOWED);
    if (watch == RT_WATCH_OPEN || watch == RT_WATCH_CREAT)
        return rt_note_opening(ARGUMENT(0), watch == RT_WATCH_OPEN ? ARGUMENT(1) : RT_OPENS_TO_WRITE);
    if (watch == RT_WATCH_OPENAT)
        return rt_note_opening(ARGUMENT(1), ARGUMENT(2));
    if (watch == RT_WATCH_RENAMING)
        return rt_list_change(head, 0, 0, RT_CHANGES_IDENTITY);
    if (watch == RT_WATCH_CROWDED)
        return rt_find_scratch_for(head);
    if (watch == RT_WATCH_RAISED)
        return rt_send_signals(signals);
    if (watch == RT_WATCH_NEWBORN)
        note_birth(head);
    else if (watch == RT_WATCH_LOADER)
        note_load(head);
    else
        note_family(watch, head->registers);
    return 0;
}
