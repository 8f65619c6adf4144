/* Each processor has its own task clock, which leaves out the time taken by its interrupts and by a hypervisor. They
 * drift apart, so two readings are compared only if they are of one processor. */
#include "target/ptrace/sleep_start.h"

#include "base/clock.h"
#include "target/process/thread_access.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STATE_FIELD = 3, PROCESSOR_FIELD = 39 };

static const char *value_of(const struct text *text, const char *label)
{
    const char *line = strstr(text_string(text), label);
    const char *colon = line ? strchr(line + strlen(label), ':') : NULL;
    return colon ? colon + 1 : NULL;
}

/* A kernel without the scheduler's file still counts switches. */
static void read_schedule(pid_t thread, struct sleep_sample *out)
{
    SCOPED(text_free) struct text text = {0};
    thread_read_file(thread, "sched", &text);
    const char *time = value_of(&text, "\nse.exec_start  ");
    if (time) {
        char *fraction = NULL;
        out->last_ran = strtoull(time, &fraction, 10) * MILLISECOND;
        out->last_ran += *fraction == '.' ? strtoull(fraction + 1, NULL, 10) : 0;
    } else {
        thread_read_file(thread, "status", &text);
    }
    out->switches = strtoull(value_of(&text, time ? "\nnr_voluntary_switches" : "\nvoluntary_ctxt") ?: "", NULL, 10);
}

/* Returns the letter for its state. */
static char read_state(pid_t thread, struct sleep_sample *out)
{
    SCOPED(text_free) struct text text = {0};
    thread_read_file(thread, "stat", &text);
    const char *space = strrchr(text_string(&text), ')');
    char state = 0;
    for (int field = STATE_FIELD; space && (space = strchr(space + 1, ' ')); field++) {
        if (field == STATE_FIELD)
            state = space[1];
        if (field == PROCESSOR_FIELD)
            out->processor = (int)strtol(space, NULL, 10);
    }
    return state;
}

bool sleep_sample_update(pid_t thread, struct sleep_sample *sample)
{
    struct sleep_sample now = {0};
    read_schedule(thread, &now);
    if (sample->is_asleep && now.switches == sample->switches && now.last_ran == sample->last_ran)
        return false;
    now.is_asleep = read_state(thread, &now) == 'S';
    now.seen = clock_now();
    if (now.is_asleep)
        *sample = now;
    return now.is_asleep;
}

/* Runs there for a moment. 0 if we may not. */
static uint64_t read_task_clock(int processor)
{
    cpu_set_t before;
    cpu_set_t there;
    CPU_ZERO(&there);
    CPU_SET(processor, &there);
    if (sched_getaffinity(0, sizeof before, &before) < 0 || sched_setaffinity(0, sizeof there, &there) < 0)
        return 0;
    clock_read(CLOCK_THREAD_CPUTIME_ID); /* brings the scheduler's record of us up to date */
    struct sleep_sample ours = {0};
    read_schedule(gettid(), &ours);
    sched_setaffinity(0, sizeof before, &before);
    return ours.last_ran;
}

uint64_t sleep_start(pid_t thread, const struct sleep_sample *sample, unsigned stops)
{
    struct sleep_sample stopped = {0};
    if (sample->is_asleep)
        read_schedule(thread, &stopped);
    if (!sample->is_asleep || stopped.switches != sample->switches + stops)
        return 0;
    if (!sample->last_ran)
        return sample->seen;
    read_state(thread, &stopped);
    uint64_t clock = stopped.processor == sample->processor ? stopped.last_ran : read_task_clock(sample->processor);
    uint64_t now = clock_now();
    uint64_t slept = clock > sample->last_ran ? clock - sample->last_ran : 0;
    return slept < now ? smaller(now - slept, sample->seen) : sample->seen;
}
