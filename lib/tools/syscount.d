/*
 * syscount (Processes): Which system calls are made, how often do they fail, and how long do they take?
 *
 * A call is counted as it begins, and its error and its time, waits included, as it returns. So one that began before
 * the run is left out, and one that has not returned has no time. The calls of 32-bit programs are not seen.
 */
#include "parts/common.d"

inline int interval = 0;   /* --interval N: report every N seconds, or with 0 only at the end */
inline int by_process = 0; /* --by-process: add up by process, not by call */
#include "parts/periodic.d"

self uint64_t start;

syscall:::entry
/is_watched/
{
    self->start = timestamp;
    if (by_process)
        @process_calls[pid, process_name] = count();
    else
        @calls[probefunc] = count();
}

syscall:::return
/self->start/
{
    if (by_process) {
        @process_errors[pid, process_name] = sum(errno != 0);
        @process_time[pid, process_name] = sum(timestamp - self->start);
    } else {
        @errors[probefunc] = sum(errno != 0);
        @time[probefunc] = sum(timestamp - self->start);
    }
    self->start = 0;
}

tick-1s, END
/is_due/
{
    normalize(@time, 1000);
    normalize(@process_time, 1000);
    printf("%-24s %10s %10s %14s\n", by_process ? "    PID PROCESS" : "CALL", "COUNT", "ERRORS", "TIME(us)");
    /* json call: call count errors time_us */
    printa("%-24s %@10d %@10d %@14d\n", @calls, @errors, @time);
    /* json process: pid process count errors time_us */
    printa("%7d %-16s %@10d %@10d %@14d\n", @process_calls, @process_errors, @process_time);
    trunc(@calls); trunc(@errors); trunc(@time);
    trunc(@process_calls); trunc(@process_errors); trunc(@process_time);
}
