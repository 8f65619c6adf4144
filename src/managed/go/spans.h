/* The objects of Go's heap. A span is a run of pages that holds objects of one size. */
#pragma once

#include "managed/go/runtime.h"
#include "managed/go/slice.h"

enum { GO_SPAN_PAGE = 8192, GO_LARGEST_WITHOUT_HEADER = 512 };

struct go_span {
    uint64_t start, end, object_size;
    uint64_t specials; /* the first of its objects' finalizers and the like; or 0 */
    uint64_t record;   /* the address of its runtime.mspan */
    bool has_pointers;
    bool is_large;  /* it has one object, of no size class */
    uint8_t *marks; /* for the caller */
};

struct go_spans {
    VECTOR_OF(struct go_span); /* by address; only those in use, and none that holds stacks */
};

/* False if they cannot all be read, or if `memory` has read more than `limit` bytes. `out` then has some. */
bool go_spans_read(const struct go_runtime *runtime, struct page_cache *memory, uint64_t limit, struct arena *arena,
                   struct go_spans *out);
/* NULL for an address that is in no object. */
struct go_span *go_span_at(const struct go_spans *spans, uint64_t address);

static inline uint64_t go_span_object_at(const struct go_span *span, uint64_t address)
{
    return address - (address - span->start) % span->object_size;
}

/* Small values without pointers are packed into blocks of 16 bytes. */
static inline bool go_span_is_packed(const struct go_span *span)
{
    return !span->has_pointers && span->object_size == 16;
}
