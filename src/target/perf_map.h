/* Names for generated code, from the /tmp/perf-PID.map in which a JIT compiler lists it: START SIZE NAME on each line.
 *
 * Anyone can put a file there, so one is read only if it is a plain file with no other name, and belongs to the
 * process's user, or to root with all allowed to read it. */
#pragma once

#include "base/error.h"
#include "image/symbol.h"

struct perf_map;

/* Notes who the process is, from its directory in /proc, so that the map can be read after it has ended. `*map` is NULL
 * at first, and stays as it is if the process has ended already. */
void perf_map_follow(struct perf_map **map, int directory);
void perf_map_destroy(struct perf_map *map);

/* Reads what is new in the file if need be. Sets `*out` only if there is a name, which is valid until the next call.
 * `map` may be NULL. */
void perf_map_find(struct perf_map *map, uint64_t address, const struct warner *warner, struct symbolic_address *out);
