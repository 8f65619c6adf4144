/* Each type as the collector sees it: how large its objects are, and where in them the references lie. */
#pragma once

#include "managed/dotnet/threads.h"
#include "managed/dotnet/types.h"
#include "managed/heap.h"

enum { OBJECT_HEADER_BYTES = 8, SMALLEST_OBJECT = 24, RECENT_SHAPES = 1021 };

struct reference_place {
    uint32_t offset;
    heap_label_t label;
};

struct shape {
    uint64_t address;
    struct dotnet_type *type; /* or NULL, if this is no type */
    uint32_t base_size;       /* with the header, which lies before the object's address */
    uint32_t item_size;
    const struct heap_type *named; /* these two are set by shape_examine() */
    struct {
        VECTOR_OF(struct reference_place); /* in the object; or for an array, in each item */
    } references;
};

/* What a ConditionalWeakTable holds for as long as the key lives. */
struct dependent {
    uint64_t key, value;
};

struct span {
    uint64_t start, end;
};

struct spans {
    VECTOR_OF(struct span);
};

struct dotnet_heap {
    struct managed_heap *heap;
    struct dotnet dotnet;
    struct dotnet_threads threads;
    struct dac_well_known_types known;
    struct dac_collector collector;
    struct table shapes;
    struct shape *recent[RECENT_SHAPES];
    struct {
        VECTOR_OF(struct dependent); /* by key */
    } dependents;
};

struct shape *shape_find(struct dotnet_heap *state, uint64_t address);

/* NULL if the object has no type. */
static inline struct shape *shape_of_object(struct dotnet_heap *state, uint64_t object)
{
    uint64_t address = page_cache_word(&state->heap->memory, object) & ~UINT64_C(7);
    struct shape *shape = state->recent[address % RECENT_SHAPES];
    if (!shape || shape->address != address)
        shape = state->recent[address % RECENT_SHAPES] = shape_find(state, address);
    return shape && shape->type ? shape : NULL;
}

static inline uint64_t shape_item_count(struct dotnet_heap *state, const struct shape *shape, uint64_t object)
{
    return shape->item_size ? page_cache_integer(&state->heap->memory, object + ARRAY_LENGTH, sizeof(uint32_t)) : 0;
}

static inline uint64_t shape_size(const struct shape *shape, uint64_t item_count)
{
    return (shape->base_size + item_count * shape->item_size + 7) & ~UINT64_C(7);
}

/* Names it, and finds its references. `object` is of that shape. */
void shape_examine(struct dotnet_heap *state, struct shape *shape, uint64_t object);
void shape_describe(struct dotnet_heap *state, const struct shape *shape, struct heap_layout *out);
