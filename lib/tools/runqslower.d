/*
 * runqslower (Scheduler): Which threads wait long for a CPU?
 *
 * Shows each long wait as it ends: the time from when a thread is woken, created or preempted until it runs. A wait
 * that began before the run is left out.
 */
#include "parts/common.d"
#include "parts/clock.d"

inline int min_us = 10000; /* --min-us N: show waits of at least N microseconds */
inline string unfinished_things = "waits for a CPU";
#include "parts/unfinished.d"
#include "parts/run-queue.d"

BEGIN
{
    printf("%8s %7s %-15s %7s %-15s %3s %s\n", "TIME(ms)", "PID", "PROCESS", "TID", "THREAD", "CPU", "WAITED(us)");
}

sched:::on-cpu
/this->waited_us >= min_us/
{
    /* json wait: time_ms pid process tid thread cpu waited_us */
    printf("%8d %7d %-15s %7d %-15s %3d %d\n", time_ms, pid, process_name, tid, execname, cpu, this->waited_us);
}
