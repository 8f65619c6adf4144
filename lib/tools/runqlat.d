/*
 * runqlat (Scheduler): How long do threads that could run wait for a CPU?
 *
 * Draws the time from when a thread is woken, created or preempted until it runs. That includes the time for which its
 * cgroup is throttled. A wait that began before the run is left out.
 */
#include "parts/common.d"

inline int interval = 0; /* --interval N: report every N seconds, or with 0 only at the end */
inline string unfinished_things = "waits for a CPU";
#include "parts/periodic.d"
#include "parts/unfinished.d"
#include "parts/run-queue.d"

sched:::on-cpu
/this->waited_us >= 0/
{
    @waits = quantize(this->waited_us);
}

tick-1s, END
/is_due/
{
    /* json waits: waited_us */
    printa("\nWaits for a CPU, in microseconds:%@d", @waits);
    trunc(@waits);
}
