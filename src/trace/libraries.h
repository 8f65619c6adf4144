/* The D libraries of a run: the folders given with -L, and then those of lib/, which are part of the program. */
#pragma once

#include "lang/program.h"

/* Made at build time, by embed-libraries. */
extern const struct library_file embedded_libraries[];
extern const size_t embedded_library_count;

MUST_CHECK struct error *libraries_gather(const struct options *options, struct arena *arena,
                                          struct library_files *out);
