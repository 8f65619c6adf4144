/* A hash table from bytes to pointers. A zeroed `struct table` is empty. It lives in the arena given to
 * table_slot(), which must always be the same one, and so has no removal. */
#pragma once

#include "base/arena.h"

struct table {
    struct table_entry *entries;
    size_t count;
    size_t capacity;
};

uint64_t hash_bytes(const void *bytes, size_t length);

/* The value under the key, or NULL. */
void *table_find(const struct table *table, const void *key, size_t length);
/* Where the value under the key is kept: NULL there if the key is new. Copies the key. Valid until the next call. */
void **table_slot(struct table *table, struct arena *arena, const void *key, size_t length);

void *table_get(const struct table *table, const char *name);
void table_put(struct table *table, struct arena *arena, const char *name, const void *value);

/* Visits the keys in no order: start with `*position` at 0, and stop at NULL. Keys end in an added NUL. */
const char *table_next(const struct table *table, size_t *position, void **value);
