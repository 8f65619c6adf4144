#include "managed/go/memory.h"

#include "target/process/thread_access.h"

#include <stdlib.h>
#include <string.h>

void go_memory_free(struct go_memory *memory)
{
    free(memory->tags);
    free(memory->pages);
}

static bool fetch(struct snapshot *snapshot, uint64_t address, uint8_t *bytes)
{
    const struct region *region = snapshot_region_at(snapshot, address);
    if (!region || region->is_shared)
        return false;
    if (snapshot->process)
        return thread_read(snapshot->threads.items->id, address, bytes, PAGE_BYTES);
    struct error *error = space_read(snapshot->space, address, bytes, PAGE_BYTES);
    bool is_read = !error;
    error_free(error);
    return is_read;
}

static const uint8_t *page_at(struct go_memory *memory, uint64_t address)
{
    if (!memory->tags) {
        memory->tags = memory_allocate(memory->cache_pages, sizeof *memory->tags);
        memory->pages = memory_resize(NULL, memory->cache_pages, PAGE_BYTES);
    }
    size_t slot = address / PAGE_BYTES % memory->cache_pages;
    uint8_t *page = memory->pages + slot * PAGE_BYTES;
    if (memory->tags[slot] == address + 1)
        return page;
    memory->bytes_read += PAGE_BYTES;
    memory->tags[slot] = fetch(memory->snapshot, address, page) ? address + 1 : 0;
    if (memory->tags[slot] && memory->log)
        VECTOR_PUSH(&memory->snapshot->arena, memory->log, (struct region){address, address + PAGE_BYTES});
    return memory->tags[slot] ? page : NULL;
}

bool go_memory_read(struct go_memory *memory, uint64_t address, void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        size_t offset = (address + done) % PAGE_BYTES;
        size_t part = smaller(length - done, PAGE_BYTES - offset);
        const uint8_t *page = page_at(memory, address + done - offset);
        if (!page) {
            memset(bytes, 0, length);
            memory->has_failed = true;
            return false;
        }
        memcpy((uint8_t *)bytes + done, page + offset, part);
        done += part;
    }
    return true;
}

uint64_t go_memory_integer(struct go_memory *memory, uint64_t address, size_t size)
{
    uint64_t value = 0;
    go_memory_read(memory, address, &value, size);
    return value;
}

struct go_slice go_memory_slice(struct go_memory *memory, uint64_t address)
{
    struct go_slice slice;
    go_memory_read(memory, address, &slice, sizeof slice);
    return slice.items && slice.count <= slice.capacity && slice.capacity <= INT32_MAX ? slice : (struct go_slice){0};
}
