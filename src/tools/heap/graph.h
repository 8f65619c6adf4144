/* A heap's objects and their references, in arrays by the objects' numbers. Each later step frees the arrays that it is
 * the last to need, which is what keeps the whole under 50 bytes for an object. A zeroed graph is empty. */
#pragma once

#include "managed/heap.h"
#include "tools/heap/object_index.h"

#define NO_TYPE UINT32_MAX

struct graph_root {
    uint32_t object;
    enum heap_root_kind kind;
    heap_label_t words, field;
    bool counts; /* one of the last kind does only once it is found to be needed */
};

struct graph {
    struct object_index index;
    uint32_t count;
    uint32_t *types; /* NO_TYPE for what proved to be no object */
    uint32_t *sizes; /* see graph_size() */
    /* The references of an object run from its entry here up to the next object's. Those to the objects of static roots
     * are left out, since they change no answer. */
    uint32_t *first_reference;
    uint32_t *targets;
    heap_label_t *labels;
    struct {
        VECTOR_OF(struct graph_root);
    } roots;
    struct {
        VECTOR_OF(uint64_t);
    } large_sizes;
    struct arena arena;
};

/* `heap` has been opened. Fails if it is too large. */
MUST_CHECK struct error *graph_build(const struct heap_reader *reader, struct managed_heap *heap, struct graph *out);
void graph_free(struct graph *graph);

/* The object that has the byte at `address`; or NO_OBJECT. */
uint32_t graph_object_at(const struct graph *graph, uint64_t address);

static inline uint64_t graph_size(const struct graph *graph, uint32_t object)
{
    uint32_t size = graph->sizes[object];
    return size <= INT32_MAX ? size : graph->large_sizes.items[size & INT32_MAX];
}

/* Zeroed, for free(). It is for reading at random, and so has huge pages if it can. */
void *graph_array(size_t count, size_t size);
/* Frees an array, and leaves NULL. */
void graph_drop(uint32_t **array);
