/* Weighs stacks by the bytes that a managed runtime allocates under them, for fathom profile --alloc. */
#pragma once

#include "tools/script_run.h"

/* Each stack ends in a label, the type. With `names_callers` that has the function that allocated it too. */
MUST_CHECK struct error *allocations_run(struct script_run *run, bool names_callers);
