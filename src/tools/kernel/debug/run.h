/* Lets the guest run, and decides at each of its stops whether the user is to hear of it.
 *
 * Besides the user's breakpoints, the guest has one where a module has just been loaded, before any of its code runs,
 * and one in panic(). */
#pragma once

#include "tools/kernel/debug/breakpoints.h"

enum run_outcome {
    RUN_ARRIVED, /* where it was to go */
    RUN_STOPPED, /* for another reason, which has been said */
    RUN_ENDED,   /* the guest has */
};

/* What the stub has been told. A zeroed one has told it nothing. */
struct runner {
    struct debug_session *session;
    struct guest_traps traps;
    struct arena arena;
};

/* The stack pointer tells one call of a function from all others, on any CPU. An address of 0 is no goal. */
struct run_goal {
    uint64_t address, stack;
};

/* All the CPUs run. Afterwards the chosen CPU is the one that stopped. */
MUST_CHECK struct error *run_to(struct runner *runner, struct run_goal goal, enum run_outcome *out);
/* One instruction of the chosen CPU. The others stand still, unless this one has to wait for an interrupt. */
MUST_CHECK struct error *run_instruction(struct runner *runner, enum run_outcome *out);
/* After a command that has run the guest: brings the session up to date, and unless it arrived, says where it is. */
MUST_CHECK struct error *run_settle(struct runner *runner, enum run_outcome outcome);
/* After something else may have run the guest. */
MUST_CHECK struct error *run_catch_up(struct runner *runner);
