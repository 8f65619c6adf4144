/* Lets probes tell the time from the CPU's counter, at under half the cost of asking the vDSO.
 *
 * The tracer draws a straight line from the counter to CLOCK_MONOTONIC, and draws it anew every period. Each line
 * starts where the last has got to and aims at where the clock will be, so time never steps back, and keeps within a
 * few microseconds of the clock. A probe that finds the line too old asks the vDSO. */
#pragma once

#include "base/clock.h"
#include "engine/process/support.h"

#include <stdbool.h>

#define CLOCK_SOURCE_PATH "/sys/devices/system/clocksource/clocksource0/current_clocksource"
#define TIMEBASE_PERIOD (100 * MILLISECOND)

struct time_sample {
    uint64_t ticks, time;
};

struct timebase {
    struct support_timebase *shared; /* NULL where the counter is not used */
    struct support_timebase own;     /* a copy that no traced process can change */
    struct time_sample last;
};

/* Whether the kernel itself keeps time by the counter, which shows that it is steady and the same on all CPUs. */
bool timebase_is_possible(void);
/* Takes the first sample. The later the first update comes, the better its line. */
void timebase_start(struct timebase *timebase, struct support_timebase *shared);
void timebase_update(struct timebase *timebase);
