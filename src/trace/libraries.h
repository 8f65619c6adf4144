/* The D libraries of a run: the folders given with -L, and then those of lib/, which are part of the program. */
#pragma once

#include "lang/program.h"

MUST_CHECK struct error *libraries_gather(const struct options *options, struct arena *arena,
                                          struct library_files *out);
/* Warns of each folder that cannot be read. Libraries are read on demand, so the user might otherwise never learn of
 * it. */
void libraries_warn_of_missing(const struct options *options, const struct warner *warner);
