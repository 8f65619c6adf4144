#include "engine/process/storage/timebase.h"

#include "base/file.h"
#include "machine/counter.h"

enum { TRIES = 4 };
#define SHORTEST_INTERVAL MILLISECOND
#define LARGEST_CORRECTION MILLISECOND
/* In ticks. A line starts a little before it is drawn, since a probe's reading of the counter may run ahead. */
#define LEAD (UINT64_C(1) << 16)
#define REACH (UINT64_C(1) << 31)

bool timebase_is_possible(void)
{
    SCOPED(text_free) struct text name = {0};
    error_free(file_read(CLOCK_SOURCE_PATH, 64, &name));
    return string_equals(text_string(&name), COUNTER_CLOCK_SOURCE "\n");
}

/* The best of a few, since any may be interrupted. */
static struct time_sample take_sample(void)
{
    struct time_sample best = {0};
    uint64_t shortest = UINT64_MAX;
    for (unsigned each = 0; each < TRIES; each++) {
        uint64_t before = counter_read();
        uint64_t time = clock_now();
        uint64_t taken = counter_read() - before;
        if (taken < shortest)
            best = (struct time_sample){before + taken / 2, time};
        shortest = smaller(shortest, taken);
    }
    return best;
}

void timebase_start(struct timebase *timebase, struct support_timebase *shared)
{
    *timebase = (struct timebase){shared, .last = take_sample()};
}

void timebase_update(struct timebase *timebase)
{
    struct time_sample now = take_sample();
    while (now.time - timebase->last.time < SHORTEST_INTERVAL)
        now = take_sample();
    double rate = (double)(now.time - timebase->last.time) / (double)(now.ticks - timebase->last.ticks);
    timebase->last = now;

    const struct support_line *old = &timebase->own.lines[timebase->own.sequence % 2];
    uint64_t reached = old->time + ((now.ticks - old->ticks) * old->slope >> SLOPE_SHIFT);
    if (now.ticks - old->ticks >= old->reach || now.time - reached + LARGEST_CORRECTION > 2 * LARGEST_CORRECTION)
        reached = now.time;
    /* At half speed, so that an update that comes late does not overshoot by much. */
    rate *= 1 + (double)(int64_t)(now.time - reached) / (2 * TIMEBASE_PERIOD);
    uint64_t slope = (uint64_t)(rate * (double)(UINT64_C(1) << SLOPE_SHIFT));
    uint64_t sequence = ++timebase->own.sequence;
    timebase->shared->lines[sequence % 2] = timebase->own.lines[sequence % 2] = (struct support_line){
        now.ticks - LEAD, reached - (LEAD * slope >> SLOPE_SHIFT), slope, slope < UINT64_MAX / REACH ? REACH : 0};
    __atomic_store_n(&timebase->shared->sequence, sequence, __ATOMIC_RELEASE);
}
