/* The header of one of Go's slices. */
#pragma once

#include "target/page_cache.h"

struct go_slice {
    uint64_t items, count, capacity;
};

/* Empty unless it could be a slice. */
static inline struct go_slice go_slice_at(struct page_cache *memory, uint64_t address)
{
    struct go_slice slice;
    page_cache_read(memory, address, &slice, sizeof slice);
    return slice.items && slice.count <= slice.capacity && slice.capacity <= INT32_MAX ? slice : (struct go_slice){0};
}
