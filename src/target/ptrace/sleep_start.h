/* When a thread went to sleep. The kernel keeps no record of when a system call began, but its scheduler knows when the
 * thread last ran. A stop wakes the thread and so destroys that record, which must therefore be sampled beforehand. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A zeroed one tells nothing. */
struct sleep_sample {
    bool is_asleep;
    int processor;
    uint64_t switches; /* voluntary ones */
    uint64_t last_ran; /* by that processor's task clock; 0 if unknown */
    uint64_t seen;     /* when this sleep was first sampled, by clock_now() */
};

/* Returns whether it is of a new sleep. A thread that is awake may be on its way to a stop, and keeps its sample. */
bool sleep_sample_update(pid_t thread, struct sleep_sample *sample);
/* For a thread that has stopped `stops` times since the sample. Gives the start of the sleep that those ended, by
 * clock_now() and erring late; or 0 if that is not the sleep that was sampled. */
uint64_t sleep_start(pid_t thread, const struct sleep_sample *sample, unsigned stops);
