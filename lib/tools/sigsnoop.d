/*
 * sigsnoop (Signals): Which signals reach processes, from whom, and what becomes of them?
 *
 * Shows each signal to or from a target. One that the kernel makes, as for a timer, a fault, a child or a terminal, has
 * no sender. It is queued, ignored by its receiver, merged with a like one that is still pending, or lost to a full
 * queue.
 */
#include "parts/common.d"
#include "parts/clock.d"

/* In the place of the information, 0 says that the current process is the sender, and 1 that the kernel is. Otherwise
 * the current process may only be the one that an interrupt found running. */
inline int is_sent_by_call[int code] = code == SI_USER || code == SI_QUEUE || code == SI_TKILL;
inline int is_from_process = arg1 == 0 || arg1 != 1 && is_sent_by_call[((struct kernel_siginfo *)arg1)->si_code];
inline string fate[int result] = result == 1 ? "ignored" : result == 2 ? "merged" : result == 3 ? "lost" : "queued";

BEGIN
{
    printf("%8s %7s %-15s %7s %-15s %3s %-9s %s\n", "TIME(ms)", "PID", "SENDER", "PID", "RECEIVER", "NO.", "SIGNAL",
        "FATE");
}

sdt:::signal_generate
/task_watched(args[2]) || is_from_process && is_watched && task_pid(args[2]) != $pid/
{
    /* json signal: time_ms sender_pid? sender? pid process number signal fate */
    printf("%8d %7d %-15s %7d %-15s %3d %-9s %s\n", time_ms, is_from_process ? pid : -1,
        is_from_process ? process_name : "-", task_pid(args[2]), stringof(args[2]->group_leader->comm), args[0],
        signal_name[args[0]], fate[args[4]]);
}
