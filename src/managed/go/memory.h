/* Reads much of a snapshot's memory through a cache of bounded size. snapshot_read() keeps every page, which for many
 * goroutines would cost more than the reading. */
#pragma once

#include "target/snapshot.h"

/* Set the first three members, and zero the rest. */
struct go_memory {
    struct snapshot *snapshot;
    size_t cache_pages;
    struct regions *log; /* gains each page that is read, in the snapshot's arena; or NULL */
    uint64_t bytes_read;
    bool has_failed; /* some read has */
    uint64_t *tags;
    uint8_t *pages;
};

void go_memory_free(struct go_memory *memory);

/* Reads all of the bytes, or fails and leaves them zero. */
bool go_memory_read(struct go_memory *memory, uint64_t address, void *bytes, size_t length);
/* Of `size` bytes; or 0. */
uint64_t go_memory_integer(struct go_memory *memory, uint64_t address, size_t size);

static inline uint64_t go_memory_word(struct go_memory *memory, uint64_t address)
{
    return go_memory_integer(memory, address, sizeof(uint64_t));
}

struct go_slice {
    uint64_t items, count, capacity;
};

/* Empty unless it could be a slice. */
struct go_slice go_memory_slice(struct go_memory *memory, uint64_t address);
