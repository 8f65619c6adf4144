/* Within one routine: works out what is constant or a copy, and removes what then has no effect. */
#pragma once

#include "engine/process/optimize/step.h"

/* `memory` is what REGISTER_MEMORY holds. */
void fold_steps(struct steps *steps, uint64_t memory);

/* For each step, a bit for each register whose value after it may yet be read. */
const unsigned *fold_find_live(const struct steps *steps, struct arena *arena);
