/* The D program of profile --alloc. */
#pragma once

#include "tools/script_run.h"

const char *allocations_script(const struct targets *targets, struct arena *arena);
/* Whether the probe serves only for CPython's small objects and its types. */
bool allocations_probe_is_frequent(const struct probe_name *probe);
