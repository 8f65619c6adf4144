/* Reads much of a snapshot's memory through a cache of bounded size. snapshot_read() keeps every page, which for a heap
 * would cost as much as the heap. Shared memory of a live process is not read. */
#pragma once

#include "target/snapshot.h"

#include <string.h>

/* Set the first three members, and zero the rest. */
struct page_cache {
    struct snapshot *snapshot;
    size_t cache_pages;
    struct regions *log; /* gains each page that is read, in the snapshot's arena; or NULL */
    uint64_t bytes_read;
    bool has_failed;   /* some read has */
    bool lacks_memory; /* one has failed where the process could write, as it does in a core that is not whole */
    uint64_t latest_address;
    const uint8_t *latest; /* the page that was last asked for; or NULL */
    uint64_t *tags;
    uint8_t *pages;
};

void page_cache_free(struct page_cache *cache);

/* Reads all of the bytes, or fails and leaves them zero. */
bool page_cache_read(struct page_cache *cache, uint64_t address, void *bytes, size_t length);

/* Of `size` bytes; or 0. */
static inline uint64_t page_cache_integer(struct page_cache *cache, uint64_t address, size_t size)
{
    uint64_t value = 0;
    if (cache->latest && address - cache->latest_address <= PAGE_BYTES - sizeof value)
        memcpy(&value, cache->latest + (address - cache->latest_address), size);
    else
        page_cache_read(cache, address, &value, size);
    return value;
}

static inline uint64_t page_cache_word(struct page_cache *cache, uint64_t address)
{
    return page_cache_integer(cache, address, sizeof(uint64_t));
}
