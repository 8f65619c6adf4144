/* Runs that weigh stacks for fathom profile: by samples, or by the time that threads spend off the CPU. */
#pragma once

#include "tools/script_run.h"

struct stack_run {
    const char *probe;    /* the description to sample at; or NULL to measure the time off the CPU */
    const char *unit;     /* of the samples */
    bool charges_program; /* a wait goes to the program's own function, not to the kernel's or a system library's */
};

const char *stacks_script(const struct stack_run *plan, const struct targets *targets, struct arena *arena);
MUST_CHECK struct error *stacks_run(struct script_run *run, const struct stack_run *plan);

/* `rate`, or a lower one if the kernel would throttle that. It then says so. */
uint64_t stacks_allowed_rate(uint64_t rate, const struct warner *warner);
