/* The verdict on a crash that a language's runtime has explained. */
#pragma once

#include "tools/analyze/crash/facts.h"

/* For a crash for which crash_is_managed() holds. */
void managed_crash_conclude(struct arena *arena, struct crash *crash);
