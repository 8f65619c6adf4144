/* Names for addresses in any process. The run's own processes, called members here, keep their names after they end. Of
 * other processes only the most recently used are remembered, so memory is bounded however many come and go. */
#pragma once

#include "base/error.h"
#include "image/symbolic_address.h"

#include <sys/types.h>

struct processes;
struct space;
struct symbolizer;

/* `processes` must outlive the symbolizer. Creation reads nothing. */
struct symbolizer *symbolizer_create(struct processes *processes, struct warner warner);
void symbolizer_destroy(struct symbolizer *symbolizer);

/* Names are demangled. The strings are valid until the next call. */
struct symbolic_address symbolizer_find(struct symbolizer *symbolizer, pid_t process, uint64_t address);

/* The same, with the places in the source where DWARF has them. */
struct symbolic_address symbolizer_find_source(struct symbolizer *symbolizer, pid_t process, uint64_t address);

/* Notes what the process has mapped now, so that it has names after it has gone. The space is valid until the next call
 * of any function. NULL for a process that has never been seen, and cannot be. */
const struct space *symbolizer_look_at(struct symbolizer *symbolizer, pid_t process);

/* To be called when something else has refreshed the members' spaces, since an exec can turn random addresses off. */
void symbolizer_review(struct symbolizer *symbolizer);
