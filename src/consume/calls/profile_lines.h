/* A profile by lines of the source. */
#pragma once

#include "consume/calls/profile.h"

/* Fills and finishes `out`, which is zeroed, from a finished profile that `wants_addresses`. Each line of a function is
 * a routine, named "FUNCTION at FILE:LINE", and an inlined function has frames of its own. */
void profile_by_lines(const struct profile *profile, struct profile *out);
