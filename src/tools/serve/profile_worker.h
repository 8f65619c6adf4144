/* The worker that samples stacks. It fills several profiles at once, each from its own start to its own end. */
#pragma once

#include "tools/serve/worker.h"
#include "tools/targets.h"

/* An order is the number of a profile, which begins it; or that plus ORDER_END. SIGUSR1 must follow it. */
enum { MOST_PROFILES = 4, ORDER_END = 0x80 };

/* Profiles that are open when the targets end are sent as they are. */
MUST_CHECK struct error *profile_worker_run(const struct targets *targets, uint64_t rate, struct warner warner,
                                            struct channel *channel);
