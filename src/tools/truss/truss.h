/* fathom truss: the system calls of some processes, one by one or summed up. */
#pragma once

#include "tools/truss/script.h"

/* After truss_check(). Writes its results as they come. */
MUST_CHECK struct error *truss_run(struct script_run *run, const struct truss_plan *plan);
