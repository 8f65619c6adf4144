/* The perf maps of the processes that run generated code. A process is an id for a span of time, so one that gets the
 * id later does not get the names. Only the processes that were met last are remembered. */
#pragma once

#include "base/error.h"
#include "image/symbolic_address.h"
#include "target/symbols/observed_process.h"

struct perf_maps;
struct process;

struct perf_maps *perf_maps_create(struct warner warner);
void perf_maps_destroy(struct perf_maps *maps);

/* Notes what it takes to read a member's map after its end. The map is not looked for unless `is_wanted`. */
void perf_maps_add_member(struct perf_maps *maps, struct process *member, bool is_wanted);
void perf_maps_add_observed(struct perf_maps *maps, const struct observation *observation);

/* The more often this is called, the better a line is dated. */
void perf_maps_poll(struct perf_maps *maps);

/* A number for the process that had the id at that time, or 0 if it is not known. */
uint64_t perf_maps_owner(struct perf_maps *maps, pid_t id, uint64_t time);
/* As perf_map_find(). The name is valid until the next call of any function. */
bool perf_maps_find(struct perf_maps *maps, pid_t id, uint64_t address, uint64_t time, struct symbolic_address *out);
