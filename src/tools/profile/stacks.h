/* Runs that weigh stacks for fathom profile: by samples, or by the time that threads spend off the CPU. */
#pragma once

#include "base/clock.h"
#include "tools/script_run.h"

struct stack_run {
    const char *probe;    /* the description to sample at; or NULL to measure the time off the CPU */
    const char *unit;     /* of the samples */
    bool charges_program; /* a wait goes to the program's own function, not to the kernel's or a system library's */
    uint64_t period;      /* the CPU time that a sample stands for; or 0 */

    /* With `every` above 0, `deliver` gets the run each time that long has passed, with the results of that time. What
     * the run is left with at its end is the rest. */
    uint64_t every;
    void (*deliver)(void *context, struct script_run *run);
    void *context;
};

/* Timed samples fill the tables slowly, and in a run that goes on for long, looking at them would be most of its cost.
 */
#define STACKS_IDLE_PAUSE (50 * MILLISECOND)

/* Samples each CPU so many times a second. */
struct stack_run stacks_timed_run(uint64_t rate, struct arena *arena);

const char *stacks_script(const struct stack_run *plan, const struct targets *targets, struct arena *arena);
MUST_CHECK struct error *stacks_run(struct script_run *run, const struct stack_run *plan);

/* The steps of a run that samples, for a caller with profiles of its own. Each must have the run's `has_processes`. */
MUST_CHECK struct error *stacks_open(struct script_run *run, const struct stack_run *plan);
void stacks_add_samples(const struct trace *trace, struct profile *profile);
void stacks_forget_samples(struct trace *trace);
void stacks_finish(const struct trace *trace, const struct stack_run *plan, struct profile *profile);

/* `rate`, or a lower one if the kernel would throttle that. It then says so. */
uint64_t stacks_allowed_rate(uint64_t rate, const struct warner *warner);
