/* Whether the probes in one process share anything with those in another. */
#pragma once

#include "trace/engine_split.h"

/* NULL if they do. They do not if each variable that they use is a thread's, a clause's, an array whose first key is
 * always `pid` and that only they use, or a plain global that only BEGIN assigns. The result marks those arrays, by
 * variable. */
const bool *process_variables_find(const struct plan *plan, const struct engine_split *split, struct arena *arena);

/* Marks the variables that have these names, of which the last is NULL. Gives NULL for NULL. */
const bool *process_variables_named(const struct program *program, const char *const *names, struct arena *arena);
