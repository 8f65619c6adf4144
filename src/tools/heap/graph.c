#include "tools/heap/graph.h"

#include "tools/heap/reference_counts.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { MOST_OBJECTS = INT32_MAX, FIRST_CAPACITY = 1 << 16, HUGE_PAGE_BYTES = 2 << 20 };

/* What a chunk needs while objects are being found by reference. */
struct finding {
    uint64_t met[CHUNK_GROUPS], pending[CHUNK_GROUPS];
    struct chunk *next; /* in the queue */
    bool is_queued;
};

struct builder {
    const struct heap_reader *reader;
    struct managed_heap *heap;
    struct graph *graph;
    struct chunk *queue_head, *queue_tail;
    struct arena findings;
    uint64_t *is_static;   /* a bit for each object */
    uint32_t *unexplained; /* of each object's count of references */
    uint64_t reference_count, capacity;
    uint64_t bytes_left; /* that objects can have, if the process is sound */
};

void *graph_array(size_t count, size_t size)
{
    char *array = memory_allocate(count, size);
    size_t skipped = -(uintptr_t)array % HUGE_PAGE_BYTES;
    if (count * size >= skipped + HUGE_PAGE_BYTES)
        madvise(array + skipped, (count * size - skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    return array;
}

void graph_drop(uint32_t **array)
{
    free(*array);
    *array = NULL;
}

void graph_free(struct graph *graph)
{
    free(graph->types);
    free(graph->sizes);
    free(graph->first_reference);
    free(graph->targets);
    free(graph->labels);
    arena_free(&graph->index.arena);
    arena_free(&graph->arena);
}

uint32_t graph_object_at(const struct graph *graph, uint64_t address)
{
    uint32_t object = object_index_find_before(&graph->index, address);
    if (object == NO_OBJECT || graph->types[object] == NO_TYPE)
        return NO_OBJECT;
    return address - object_index_address(&graph->index, object) < graph_size(graph, object) ? object : NO_OBJECT;
}

static void queue_for_examining(struct builder *builder, struct chunk *chunk, uint64_t address)
{
    struct finding *finding = chunk->note;
    finding->met[chunk_group_of(address)] |= chunk_bit_of(address);
    finding->pending[chunk_group_of(address)] |= chunk_bit_of(address);
    if (finding->is_queued)
        return;
    finding->is_queued = true;
    finding->next = NULL;
    *(builder->queue_head ? &((struct finding *)builder->queue_tail->note)->next : &builder->queue_head) = chunk;
    builder->queue_tail = chunk;
}

static bool take_object(void *context, uint64_t address)
{
    struct builder *builder = context;
    struct object_index *index = &builder->graph->index;
    struct chunk *chunk = address % 8 ? NULL : object_index_chunk(index, address);
    if (!chunk) {
        if (address % 8 || !snapshot_region_at(builder->heap->snapshot, address))
            return false;
        chunk = object_index_add_chunk(index, address);
        chunk->note = builder->reader->finds_by_reference ? ARENA_NEW(&builder->findings, struct finding) : NULL;
    }
    const struct finding *finding = chunk->note;
    if ((finding ? finding->met : chunk->bits)[chunk_group_of(address)] & chunk_bit_of(address))
        return false;
    chunk->bits[chunk_group_of(address)] |= chunk_bit_of(address);
    if (finding)
        queue_for_examining(builder, chunk, address);
    return true;
}

static void find_object(void *context, uint64_t address, heap_label_t label)
{
    (void)label;
    take_object(context, address);
}

/* It goes a chunk at a time, and not by following references, so that memory is read in order. */
static void find_by_reference(struct builder *builder)
{
    builder->heap->take_reference = find_object;
    VECTOR_EACH(root, &builder->heap->roots)
        take_object(builder, root->address);
    while (builder->queue_head) {
        struct chunk *chunk = builder->queue_head;
        struct finding *finding = chunk->note;
        builder->queue_head = finding->next;
        finding->is_queued = false;
        for (size_t group = 0; group < CHUNK_GROUPS; group++) {
            while (finding->pending[group]) {
                uint64_t address = chunk_address(chunk, group, finding->pending[group]);
                finding->pending[group] &= ~chunk_bit_of(address);
                if (!builder->reader->examine(builder->heap, address, &(struct heap_object){0}))
                    chunk->bits[group] &= ~chunk_bit_of(address);
            }
        }
    }
    arena_free(&builder->findings);
}

static void take_reference(void *context, uint64_t address, heap_label_t label)
{
    struct builder *builder = context;
    struct graph *graph = builder->graph;
    uint32_t target = object_index_find(&graph->index, address);
    if (target == NO_OBJECT || builder->is_static[target / 64] >> target % 64 & 1 ||
        builder->reference_count == UINT32_MAX)
        return;
    if (builder->reference_count == builder->capacity) {
        builder->capacity = larger(builder->capacity / 2 * 3, FIRST_CAPACITY);
        graph->targets = memory_resize(graph->targets, builder->capacity, sizeof *graph->targets);
        graph->labels = memory_resize(graph->labels, builder->capacity, sizeof *graph->labels);
    }
    graph->targets[builder->reference_count] = target;
    graph->labels[builder->reference_count++] = label;
}

static void examine(struct builder *builder, uint32_t number, uint64_t address)
{
    struct graph *graph = builder->graph;
    struct heap_object object = {0};
    graph->first_reference[number] = builder->reference_count;
    bool is_object = builder->reader->examine(builder->heap, address, &object);
    if (is_object && object.size > builder->bytes_left) {
        heap_add_gap(builder->heap, "the heap is damaged: its objects are larger than the process's memory");
        is_object = false;
    }
    graph->types[number] = is_object ? object.type->number : NO_TYPE;
    if (!is_object) {
        builder->reference_count = graph->first_reference[number];
        return;
    }
    builder->bytes_left -= object.size;
    graph->sizes[number] = object.size <= INT32_MAX ? object.size : graph->large_sizes.count | (UINT32_C(1) << 31);
    if (object.size > INT32_MAX)
        VECTOR_PUSH(&graph->arena, &graph->large_sizes, object.size);
    if (builder->unexplained)
        builder->unexplained[number] = smaller(object.reference_count, UINT32_MAX);
}

static void examine_all(struct builder *builder)
{
    struct graph *graph = builder->graph;
    builder->heap->take_reference = take_reference;
    VECTOR_EACH(root, &builder->heap->roots) {
        uint32_t object = object_index_find(&graph->index, root->address);
        if (root->kind == HEAP_ROOT_STATIC && object != NO_OBJECT)
            builder->is_static[object / 64] |= UINT64_C(1) << object % 64;
    }
    uint32_t number = 0;
    VECTOR_EACH(chunk, &graph->index.chunks)
        for (size_t group = 0; group < CHUNK_GROUPS; group++)
            for (uint64_t bits = (*chunk)->bits[group]; bits; bits &= bits - 1)
                examine(builder, number++, chunk_address(*chunk, group, bits));
    graph->first_reference[number] = builder->reference_count;
}

static void add_roots(struct builder *builder)
{
    struct graph *graph = builder->graph;
    VECTOR_EACH(root, &builder->heap->roots) {
        uint32_t object =
            root->is_interior ? graph_object_at(graph, root->address) : object_index_find(&graph->index, root->address);
        if (object != NO_OBJECT && graph->types[object] != NO_TYPE)
            VECTOR_PUSH(
                &graph->arena, &graph->roots,
                (struct graph_root){object, root->kind, root->words, root->field, root->kind != HEAP_ROOT_OTHER});
    }
}

/* What the named roots reach is left to the search, which takes these last. */
static void add_counted_roots(struct builder *builder)
{
    struct graph *graph = builder->graph;
    reference_counts_explain(
        &(struct counted_references){graph->count, graph->first_reference, graph->targets, graph->labels},
        builder->unexplained);
    heap_label_t words = heap_label(builder->heap, "native code");
    for (uint32_t object = 0; object < graph->count; object++)
        if (builder->unexplained[object] && !(builder->is_static[object / 64] >> object % 64 & 1))
            VECTOR_PUSH(&graph->arena, &graph->roots, (struct graph_root){object, HEAP_ROOT_OTHER, words});
}

struct error *graph_build(const struct heap_reader *reader, struct managed_heap *heap, struct graph *out)
{
    struct builder builder = {reader, heap, out};
    VECTOR_EACH(region, &heap->snapshot->regions)
        builder.bytes_left =
            smaller(builder.bytes_left + smaller(region->end - region->start, UINT64_C(1) << 48), UINT64_C(1) << 48);
    heap->context = &builder;
    heap->take_object = take_object;
    reader->list_objects(heap);
    if (!heap->unsettled)
        reader->list_roots(heap);
    if (reader->finds_by_reference && !heap->unsettled)
        find_by_reference(&builder);
    arena_free(&builder.findings);
    heap->context = NULL;
    object_index_finish(&out->index);
    if (heap->unsettled)
        return NULL;
    if (out->index.count > MOST_OBJECTS)
        return error_new("it has more than %d objects", MOST_OBJECTS);

    out->count = out->index.count;
    out->types = graph_array(out->count + 1, sizeof *out->types);
    out->sizes = graph_array(out->count + 1, sizeof *out->sizes);
    out->first_reference = graph_array(out->count + 1, sizeof *out->first_reference);
    builder.is_static = memory_allocate(out->count / 64 + 1, sizeof *builder.is_static);
    builder.unexplained = reader->counts_references ? graph_array(out->count + 1, sizeof(uint32_t)) : NULL;
    heap->context = &builder;
    examine_all(&builder);
    heap->context = NULL;
    add_roots(&builder);
    if (builder.unexplained)
        add_counted_roots(&builder);
    free(builder.is_static);
    free(builder.unexplained);
    return builder.reference_count == UINT32_MAX ? error_new("it has more than %u references", UINT32_MAX - 1) : NULL;
}
