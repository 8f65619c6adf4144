#include "base/table.h"

#include <stdlib.h>
#include <string.h>

struct table_entry {
    const char *key;
    void *value;
    uint32_t length;
    uint32_t hash;
};

uint64_t hash_bytes(const void *bytes, size_t length)
{
    uint64_t hash = length;
    for (size_t done = 0; done < length; done += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + done, smaller(sizeof word, length - done));
        hash = (hash ^ word) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return hash;
}

/* The entry with this key, or the empty one where it belongs. */
static struct table_entry *locate(const struct table *table, const void *key, size_t length, uint32_t hash)
{
    for (size_t index = hash;; index++) {
        struct table_entry *entry = &table->entries[index & (table->capacity - 1)];
        if (!entry->key || (entry->hash == hash && entry->length == length && memcmp(entry->key, key, length) == 0))
            return entry;
    }
}

/* With no arena, the entries are on the heap. */
static void grow(struct table *table, struct arena *arena)
{
    struct table old = *table;
    table->capacity = larger(2 * old.capacity, 16);
    table->entries = arena ? ARENA_ARRAY(arena, struct table_entry, table->capacity)
                           : memory_allocate(table->capacity, sizeof *table->entries);
    for (size_t index = 0; index < old.capacity; index++) {
        const struct table_entry *entry = &old.entries[index];
        if (entry->key)
            *locate(table, entry->key, entry->length, entry->hash) = *entry;
    }
    if (!arena)
        free(old.entries);
}

/* Finds the entry with this key, or adds one. With no arena, the key is not copied. */
static struct table_entry *find_or_add(struct table *table, struct arena *arena, const void *key, size_t length)
{
    if (length > UINT32_MAX)
        memory_exhausted();
    if (2 * table->count >= table->capacity)
        grow(table, arena);
    uint32_t hash = hash_bytes(key, length);
    struct table_entry *entry = locate(table, key, length, hash);
    if (!entry->key) {
        const char *kept = arena ? arena_copy(arena, key, length) : key;
        *entry = (struct table_entry){.key = kept, .length = length, .hash = hash};
        table->count++;
    }
    return entry;
}

void *table_find(const struct table *table, const void *key, size_t length)
{
    return table->count ? locate(table, key, length, hash_bytes(key, length))->value : NULL;
}

void **table_slot(struct table *table, struct arena *arena, const void *key, size_t length)
{
    return &find_or_add(table, arena, key, length)->value;
}

void table_insert(struct table *table, const void *key, size_t length, void *value)
{
    find_or_add(table, NULL, key, length)->value = value;
}

void table_free(struct table *table)
{
    free(table->entries);
    *table = (struct table){0};
}

void *table_get(const struct table *table, const char *name)
{
    return table_find(table, name, strlen(name));
}

void table_put(struct table *table, struct arena *arena, const char *name, const void *value)
{
    *table_slot(table, arena, name, strlen(name)) = (void *)value;
}

const char *table_next(const struct table *table, size_t *position, void **value)
{
    while (*position < table->capacity) {
        const struct table_entry *entry = &table->entries[(*position)++];
        if (entry->key) {
            *value = entry->value;
            return entry->key;
        }
    }
    return NULL;
}
