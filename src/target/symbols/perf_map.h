/* Names for generated code, from the /tmp/perf-PID.map in which a JIT compiler lists it: START SIZE NAME on each line.
 *
 * Code is freed and its place reused, so a map grows lines that cover earlier ones, or is written anew. Each line is
 * dated by the file's time when it is read, and an address is named as of its own time.
 *
 * Anyone can put a file there, so one is read only if it is a plain file with no other name, and belongs to the
 * process's user, or to root. Either way, that user must be allowed to read it. */
#pragma once

#include "base/error.h"
#include "image/symbolic_address.h"

#include <sys/types.h>

struct perf_map;
struct target_fs;

/* A file that was last written before `started`, by the wall clock, was left by another process with the same id. */
struct perf_map *perf_map_create(pid_t inner_id, uint64_t started);
void perf_map_destroy(struct perf_map *map);

/* Reads what has changed. Returns whether there is a file. */
bool perf_map_update(struct perf_map *map, const struct target_fs *target_fs, const struct warner *warner);

/* The line that was written last before `time`. Code is often listed late, so failing that the first one after it, but
 * before `until`. Sets `*out` only if there is a name, which is valid until the next update. */
bool perf_map_find(const struct perf_map *map, uint64_t address, uint64_t time, uint64_t until,
                   struct symbolic_address *out);
