/* The verdict on a crash that a language's runtime has explained. */
#pragma once

#include "tools/analyze/crash/facts.h"

/* Makes it the exception at which the core was taken, if there is one and the runtime has not found it itself. */
void managed_crash_take_raised(struct raised raised, struct managed_process *runtime, struct managed_crash *crash);

/* For a crash for which crash_is_managed() holds. */
void managed_crash_conclude(struct arena *arena, struct crash *crash);
