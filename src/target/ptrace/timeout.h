/* The timeouts among the arguments of a system call, and what is left of them after an interruption. */
#pragma once

#include "target/ptrace/continuation_plan.h"

#include <stdbool.h>

/* For a sleep that has told the program how long it had left: how long it had lasted. */
bool timeout_read_slept(pid_t thread, const struct call_step *call, uint64_t *out);
/* Gives the step what is left of its timeout. False if a plain restart will do. */
bool timeout_shorten(struct continuation *plan, struct call_step *step);
/* What is left of a timeout that began with the plan's call. */
uint64_t timeout_left(const struct continuation *plan, uint64_t timeout);
/* For a sleep: whether making the call again, unchanged, puts its end off by no more than a few milliseconds. */
bool timeout_may_start_again(pid_t thread, const struct call_step *call);
