/* The run behind fathom dis, which counts how often each instruction of a function runs. */
#pragma once

#include "consume/coverage.h"
#include "tools/script_run.h"

struct instruction_run {
    const char *function; /* NAME or MODULE`NAME */
    bool awaits;          /* it may be loaded later */
};

const char *instruction_counts_script(const struct instruction_run *plan, const struct targets *targets,
                                      struct arena *arena);
/* The result lives as long as the run. */
MUST_CHECK struct error *instruction_counts_run(struct script_run *run, const struct instruction_run *plan,
                                                struct covered_instructions *out);
