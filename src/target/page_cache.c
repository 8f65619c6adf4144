#include "target/page_cache.h"

#include "target/pages.h"
#include "target/process/thread_access.h"

#include <stdlib.h>

/* A slot's tag is the address of its page, plus one of these. */
enum { PAGE_IS_HELD = 1, PAGE_IS_UNREADABLE };

void page_cache_free(struct page_cache *cache)
{
    free(cache->tags);
    free(cache->pages);
}

static bool fetch(struct page_cache *cache, uint64_t address, uint8_t *bytes)
{
    struct snapshot *snapshot = cache->snapshot;
    const struct region *region = snapshot_region_at(snapshot, address);
    if (!region || (snapshot->process && region->is_shared))
        return false;
    if (snapshot->process)
        return thread_read(snapshot->threads.items->id, address, bytes, PAGE_BYTES);
    struct error *error = space_read(snapshot->space, address, bytes, PAGE_BYTES);
    bool is_read = !error;
    error_free(error);
    cache->lacks_memory |= !is_read && region->writable && !region->is_file;
    return is_read;
}

static const uint8_t *page_at(void *context, uint64_t address)
{
    struct page_cache *cache = context;
    if (!cache->tags) {
        cache->tags = memory_allocate(cache->cache_pages, sizeof *cache->tags);
        cache->pages = memory_resize(NULL, cache->cache_pages, PAGE_BYTES);
    }
    size_t slot = (uint32_t)(address / PAGE_BYTES) % (uint32_t)cache->cache_pages;
    uint8_t *page = cache->pages + slot * PAGE_BYTES;
    if (cache->tags[slot] != address + PAGE_IS_HELD && cache->tags[slot] != address + PAGE_IS_UNREADABLE) {
        cache->bytes_read += PAGE_BYTES;
        bool is_read = fetch(cache, address, page);
        cache->tags[slot] = address + (is_read ? PAGE_IS_HELD : PAGE_IS_UNREADABLE);
        if (is_read && cache->log)
            VECTOR_PUSH(&cache->snapshot->arena, cache->log, (struct region){address, address + PAGE_BYTES});
    }
    cache->latest_address = address;
    return cache->latest = cache->tags[slot] == address + PAGE_IS_HELD ? page : NULL;
}

bool page_cache_read(struct page_cache *cache, uint64_t address, void *bytes, size_t length)
{
    if (pages_read(page_at, cache, address, bytes, length))
        return true;
    memset(bytes, 0, length);
    cache->has_failed = true;
    return false;
}
