/*
 * exitsnoop (Processes): Which processes end, at what age, and why?
 *
 * Shows each process as it ends, with its exit code or the signal that killed it. Its age counts from its fork, even if
 * that came before the run.
 */
#include "parts/common.d"
#include "parts/clock.d"

inline int failed_only = 0; /* --failed: leave out those that exit with 0 */

inline int status = curpsinfo->pr_wstat;

BEGIN
{
    printf("%8s %7s %7s %-15s %10s %-7s %4s %s\n", "TIME(ms)", "PID", "PPID", "PROCESS", "AGE(ms)", "HOW", "CODE",
        "SIGNAL");
}

proc:::exit
/is_watched && (status != 0 || !failed_only)/
{
    /* json exit: time_ms pid ppid process age_ms how code? signal? */
    printf("%8d %7d %7d %-15s %10d %-7s %4d %s\n", time_ms, pid, ppid, process_name,
        (timestamp - curthread->group_leader->start_time) / 1000000,
        args[0] == CLD_EXITED ? "exited" : args[0] == CLD_KILLED ? "killed" : "dumped",
        args[0] == CLD_EXITED ? status >> 8 & 0xff : -1, args[0] == CLD_EXITED ? "-" : signal_name[status & 0x7f]);
}
