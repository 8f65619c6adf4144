/* The run behind fathom dis, which counts how often each instruction of a function runs. */
#pragma once

#include "consume/coverage.h"
#include "tools/script_run.h"

/* `function` is NAME or MODULE`NAME. The result lives as long as the run. */
const char *instruction_counts_script(const char *function, struct arena *arena);
MUST_CHECK struct error *instruction_counts_run(struct script_run *run, const char *function,
                                                struct covered_instructions *out);
