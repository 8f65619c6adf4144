/* Names for generated code, from the /tmp/perf-PID.map in which a JIT compiler lists it: START SIZE NAME on each line.
 *
 * Anyone can put a file there, so one is read only if it is a plain file with no other name, and belongs to the
 * process's user, or to root. Either way, that user must be allowed to read it. */
#pragma once

#include "base/error.h"
#include "image/symbolic_address.h"

struct perf_map;
struct target_fs;

/* `directory` is the process's in /proc. NULL if the process has ended already. */
struct perf_map *perf_map_create(int directory);
void perf_map_destroy(struct perf_map *map);

/* Reads what is new in the file if need be. Sets `*out` only if there is a name, which is valid until the next call.
 * `map` may be NULL. So may the process's `target_fs`, and then a file that is not open yet is not looked for. */
void perf_map_find(struct perf_map *map, const struct target_fs *target_fs, uint64_t address,
                   const struct warner *warner, struct symbolic_address *out);
