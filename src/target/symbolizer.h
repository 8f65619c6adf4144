/* Names for addresses in any process. Members of the run's set keep their names after they end. Of other processes only
 * the most recently used are remembered, so memory is bounded however many come and go. */
#pragma once

#include "image/symbol.h"

#include <sys/types.h>

struct processes;
struct symbolizer;

/* `processes` must outlive the symbolizer. Creation reads nothing. */
struct symbolizer *symbolizer_create(struct processes *processes);
void symbolizer_destroy(struct symbolizer *symbolizer);

/* The strings are valid until the next call. */
struct symbolic_address symbolizer_find(struct symbolizer *symbolizer, pid_t process, uint64_t address);
