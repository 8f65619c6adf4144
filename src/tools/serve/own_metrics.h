/* The metrics that tell of Fathom itself: what it has lost, and what it costs. */
#pragma once

#include "tools/serve/script_keeper.h"

/* `profiler` is the id of the worker that samples, or 0. */
void own_metrics_add(struct text *out, const struct script_keeper *keeper, pid_t profiler);
