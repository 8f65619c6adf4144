/*
 * offcputime (Scheduler): Where do threads sleep, and for how long?
 *
 * Adds up the time from when a thread goes to sleep until it runs again, by its stacks in the kernel and the process.
 * The longest come last. A sleep that began before the run is left out. fathom profile --off-cpu draws a flame graph,
 * and counts the sleeps that outlast the run too.
 */
#include "parts/common.d"

inline int min_us = 0; /* --min-us N: count sleeps of at least N microseconds */
inline string unfinished_things = "sleeps";

self uint64_t start;

sched:::sleep
/is_watched/
{
    self->start = timestamp;
    unfinished++;
}

sched:::on-cpu
/self->start/
{
    if (timestamp - self->start >= min_us * 1000L)
        @slept[process_name, stack(), ustack()] = sum(timestamp - self->start);
    self->start = 0;
    unfinished--;
}

END
{
    normalize(@slept, 1000);
    /* json stack: process kernel_stack stack slept_us */
    printa("\n%s slept for %@d us in:%-4k%-4k", @slept);
}
#include "parts/unfinished.d"
