/* Removes the steps whose work nothing uses, and weighs the uses of the rest. */
#pragma once

#include "engine/process/optimize/graph.h"

void prune_routine(struct routine *routine, struct arena *arena);
