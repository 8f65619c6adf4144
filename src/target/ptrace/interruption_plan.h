/* What the parts of target/ptrace/interruption.h share. */
#pragma once

#include "target/ptrace/continuation.h"

#include <stdbool.h>

/* interruption_timeout.c */

/* For a sleep that has told the program how long it had left: how long it had lasted. */
bool timeout_read_slept(pid_t thread, const struct call_step *call, uint64_t *out);
/* Gives the step what is left of its timeout. False if a plain restart will do. */
bool timeout_shorten(struct continuation *plan, struct call_step *step);
/* What is left of a timeout that began with the plan's call. */
uint64_t timeout_left(const struct continuation *plan, uint64_t timeout);

/* interruption_transfer.c */

/* Whether the call moves data, and `result` may be less than it was to move. */
bool transfer_may_be_short(const struct call_step *call, int64_t result);
/* Whether it is such a call, or another that a socket's timeout limits. */
bool transfer_is_known(const struct call_step *call);
/* Adds the steps for the rest, or none. `done` is 0 for a call that has moved nothing. A result other than 0 is one for
 * the program to have at once. */
int64_t transfer_plan(struct continuation *plan, int64_t done);
