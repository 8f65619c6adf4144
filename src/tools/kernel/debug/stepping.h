/* The commands that run the guest. Each ends by saying where it has stopped. */
#pragma once

#include "tools/kernel/debug/run.h"

struct step_request {
    bool enters_calls;
    bool by_instruction; /* even where there are source lines */
    uint64_t count;
};

MUST_CHECK struct error *stepping_continue(struct runner *runner);
MUST_CHECK struct error *stepping_step(struct runner *runner, struct step_request request);
MUST_CHECK struct error *stepping_finish(struct runner *runner);
