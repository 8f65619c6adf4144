/* The D program that `fathom truss` runs. */
#pragma once

#include "tools/truss/plan.h"

/* Fails if `plan->calls` has a word that names no call, or leaves none. */
MUST_CHECK struct error *truss_check(const struct truss_plan *plan);
/* After truss_check(). */
const char *truss_script(const struct truss_plan *plan, const struct targets *targets, struct arena *arena);
