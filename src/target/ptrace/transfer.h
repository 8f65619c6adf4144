/* Plans the rest of an interrupted system call that moves data, or that a socket's timeout limits. */
#pragma once

#include "target/ptrace/continuation_plan.h"

#include <stdbool.h>

/* Whether the call moves data, and `result` may be less than it was to move. */
bool transfer_may_be_short(const struct call_step *call, int64_t result);
/* Whether it is such a call, or another that a socket's timeout limits. */
bool transfer_is_known(const struct call_step *call);
/* Adds the steps for the rest, or none. `done` is 0 for a call that has moved nothing. A result other than 0 is one for
 * the program to have at once. */
int64_t transfer_plan(struct continuation *plan, int64_t done);
