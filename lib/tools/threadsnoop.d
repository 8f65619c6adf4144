/*
 * threadsnoop (Processes): Which threads are created, and by which?
 *
 * Shows each thread that a process adds to itself. The first thread of a new process is not one.
 */
#include "parts/common.d"
#include "parts/clock.d"

BEGIN
{
    printf("%8s %7s %-15s %7s %-15s %7s %s\n", "TIME(ms)", "PID", "PROCESS", "TID", "THREAD", "NEW-TID", "THREADS");
}

proc:::lwp-create
/is_watched && args[1]->pr_addr == curpsinfo->pr_addr/
{
    /* json thread: time_ms pid process tid thread new_tid threads */
    printf("%8d %7d %-15s %7d %-15s %7d %d\n", time_ms, pid, process_name, tid, execname, args[0]->pr_lwpid,
        args[1]->pr_nlwp);
}
