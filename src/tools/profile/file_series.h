/* The files of fathom profile --every. For cpu.pprof they are cpu-20250102T030405.678Z.pprof and the like, each with
 * the time at which it begins, in UTC. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Fails if no such file could be made. */
MUST_CHECK struct error *file_series_check(const char *pattern);
/* A file gets its name only when it is whole. Then the oldest of the series are removed, those of earlier runs too, so
 * that `most` are left. `start` is in nanoseconds since 1970. */
MUST_CHECK struct error *file_series_add(const char *pattern, uint64_t start, const struct text *contents, size_t most);
