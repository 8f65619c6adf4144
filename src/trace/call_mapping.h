/* Decides which modern system calls fire the probes of the traditional names that a script uses. */
#pragma once

#include "engine/plan.h"

/* Fills in `plan->call_routes`. Returns a sentence that says what was mapped, in the compilation's arena; or NULL. */
const char *call_mapping_decide(struct plan *plan);
