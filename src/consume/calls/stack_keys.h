/* Recorded stacks, as paths of a profile. */
#pragma once

#include "consume/aggregates.h"
#include "consume/calls/profile.h"

/* The path below `from` that the values describe: first those that are no stack, as labels, then user stacks, then
 * kernel stacks. All addresses in one function make the same step. */
struct path *stack_keys_walk(struct profile *profile, struct path *from, const struct namer *namer,
                             const struct value *values, size_t count);

/* Adds each row of a table's first column; a histogram weighs as much as its counts. Returns how many rows were left
 * out for being negative. */
size_t stack_keys_add(struct profile *profile, struct path *from, const struct namer *namer,
                      const struct aggregate_table *table);

/* If the profile `wants_sources` or `wants_addresses`, gives them to the user functions of the stacks so far. It is for
 * the end of a run, when reading DWARF holds nothing up. */
void stack_keys_find_sources(struct profile *profile, const struct namer *namer);

bool aggregation_has_stack(const struct aggregation *aggregation);
