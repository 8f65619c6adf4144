/* The tracer's copy of every aggregation, which is the only one that clear(), trunc() and printa() see.
 *
 * A key that is a symbol is named as it arrives, and is a string from then on. So all addresses in a function share a
 * row, whichever process they are in, and the name outlives the process.
 *
 * Each aggregation has room for a number of keys. The values of further keys go to one overflow row. */
#pragma once

#include "consume/address_names.h"
#include "consume/aggregate_table.h"

/* A long key takes the room of one for each KEY_ROOM bytes that it has begun. */
enum { DEFAULT_KEYS = 1 << 20, KEY_ROOM = 512 };

static inline uint64_t room_of_key(size_t size)
{
    return larger(align_up(size, KEY_ROOM) / KEY_ROOM, 1);
}

struct aggregates;

/* `aggregations` must outlive the store. */
struct aggregates *aggregates_create(const struct aggregations *aggregations, struct namer namer);
void aggregates_destroy(struct aggregates *store);
/* Sets the room of each aggregation, in the place of DEFAULT_KEYS. */
void aggregates_limit(struct aggregates *store, uint64_t most_keys);
/* How many updates have gone to the overflow row since the last call. */
uint64_t aggregates_take_overflow(struct aggregates *store, const struct aggregation *aggregation);

/* False for a delta that no program could have made, which is left out. */
bool aggregates_merge(struct aggregates *store, const struct aggregate_delta *delta);

/* Calls `visit` for each user stack that is part of a key. */
void aggregates_visit_user_stacks(const struct aggregates *store,
                                  void (*visit)(void *context, const struct value *stack), void *context);

/* Empties the values and keeps the keys. */
void aggregates_clear(struct aggregates *store, const struct aggregation *aggregation);
/* Frees all but the `keep` greatest values, or if it is negative, the least. Only 0 frees the overflow row. */
void aggregates_truncate(struct aggregates *store, const struct aggregation *aggregation, int64_t keep);
/* What values are divided by when they are shown. It must be above 0. */
void aggregates_normalize(struct aggregates *store, const struct aggregation *aggregation, int64_t divisor);

/* Joins one or more aggregations, whose keys are of the same kinds, and sorts the rows as the options say. The table
 * lives in `arena`, and is good until the store next changes. */
struct aggregate_table aggregates_join(const struct aggregates *store, const struct aggregations *joined,
                                       const struct options *options, struct arena *arena);
