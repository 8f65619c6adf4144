/*
 * cpudist (Scheduler): How long do threads keep a CPU each time that they get one?
 *
 * Draws those times, apart for the ones that end because the thread waits or exits, and the ones that end while it
 * could run on. They include the interrupts that came meanwhile. A turn that began before the run is left out.
 */
#include "parts/common.d"

inline int interval = 0; /* --interval N: report every N seconds, or with 0 only at the end */
inline string unfinished_things = "turns on a CPU";
#include "parts/periodic.d"
#include "parts/unfinished.d"

self uint64_t start;
self int is_preempted;

sched:::on-cpu
/is_watched && !(curlwpsinfo->pr_flag & PR_IDLE)/
{
    self->start = timestamp;
    unfinished++;
}

sched:::preempt
/self->start/
{
    self->is_preempted = 1;
}

sched:::off-cpu
/self->start/
{
    @turns[self->is_preempted ? "preemption" : "waiting"] = quantize((timestamp - self->start) / 1000);
    self->start = self->is_preempted = 0;
    unfinished--;
}

tick-1s, END
/is_due/
{
    /* json turns: ending ran_us */
    printa("\nTurns that ended in %s, in microseconds:%@d", @turns);
    trunc(@turns);
}
