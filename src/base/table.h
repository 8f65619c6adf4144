/* A hash table from bytes to pointers. A zeroed `struct table` is empty.
 *
 * A table is filled in one of two ways, which do not mix. With table_slot() and table_put(), it and copies of its keys
 * live in an arena, which must always be the same one. With table_insert() it lives on the heap, and can give its
 * memory back: to remove keys, insert the others into a new table, and free the old one. */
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

/* Does not copy the key, which must not be NULL and must last as long as the table. */
void table_insert(struct table *table, const void *key, size_t length, void *value);
/* Empties a table that table_insert() has filled. The keys and values remain the caller's. */
void table_free(struct table *table);

/* Visits the keys in no order: start with `*position` at 0, and stop at NULL. Copied keys end in an added NUL. */
const char *table_next(const struct table *table, size_t *position, void **value);
