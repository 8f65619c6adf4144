/* Reads a profile back from a file, to compare it with another. */
#pragma once

#include "tools/profile/saved_stacks.h"

/* From Fathom's JSON, pprof's format or folded stacks, whatever the file's name. */
MUST_CHECK struct error *saved_profile_read(const char *path, struct saved_profile *out);
void saved_profile_free(struct saved_profile *saved);

/* Gives `after` the routines that only `before` has, and finishes both. Fails if they cannot be compared. */
MUST_CHECK struct error *saved_profiles_pair(struct saved_profile *before, struct saved_profile *after);
