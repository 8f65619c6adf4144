#include "managed/dotnet/heap.h"

#include "base/order.h"
#include "managed/dotnet/heap_objects.h"
#include "managed/dotnet/heap_roots.h"

enum { LONGEST_SUMMARY = 60 };

static struct error *open_heap(struct managed_heap *heap)
{
    struct dotnet_heap *state = heap->state = ARENA_NEW(&heap->arena, struct dotnet_heap);
    struct dotnet *dotnet = &state->dotnet;
    state->heap = heap;
    TRY(dotnet_open(heap->snapshot, &heap->arena, dotnet));
    if (!DAC_ASK(dotnet->dac, DAC_COLLECTOR, DAC_OUT(&state->collector)) ||
        !DAC_ASK(dotnet->dac, DAC_WELL_KNOWN_TYPES, DAC_OUT(&state->known)))
        return error_new("%s", dac_problem(dotnet->dac) ?: "the state of .NET's collector is not at hand");
    heap->runtime = arena_format(&heap->arena, ".NET %u with the %s collector", dotnet->coreclr.major,
                                 state->collector.is_server ? "server" : "workstation");
    if (!threads_read(dotnet, &state->threads))
        heap_add_gap(heap, "the list of its threads is damaged, or is not at hand");
    if (!state->collector.is_settled || state->threads.collecting)
        heap->unsettled = "a collection is under way";
    return NULL;
}

static void note_problems(struct managed_heap *heap)
{
    const struct dotnet_heap *state = heap->state;
    if (dac_problem(state->dotnet.dac))
        heap_add_gap(heap, arena_string(&heap->arena, dac_problem(state->dotnet.dac)));
    VECTOR_EACH(problem, &heap->snapshot->problems)
        heap_add_gap(heap, *problem);
}

static void list_objects(struct managed_heap *heap)
{
    dotnet_list_objects(heap->state);
}

static void list_roots(struct managed_heap *heap)
{
    if (!heap->unsettled)
        dotnet_list_roots(heap->state);
    note_problems(heap);
}

static void add_dependents(struct dotnet_heap *state, uint64_t object)
{
    size_t index = COUNT_UP_TO(state->dependents.items, state->dependents.count, key, object);
    while (index > 0 && state->dependents.items[--index].key == object)
        heap_add_reference(state->heap, state->dependents.items[index].value,
                           heap_label(state->heap, "[attached by a ConditionalWeakTable]"));
}

static bool examine(struct managed_heap *heap, uint64_t object, struct heap_object *out)
{
    struct dotnet_heap *state = heap->state;
    struct shape *shape = shape_of_object(state, object);
    if (!shape)
        return false;
    if (!shape->named) {
        shape_examine(state, shape, object);
        note_problems(heap);
    }
    uint64_t count = shape_item_count(state, shape, object);
    *out = (struct heap_object){shape->named, shape_size(shape, count)};
    uint64_t start = object;
    if (shape->item_size)
        start += shape->base_size - OBJECT_HEADER_BYTES;
    else
        count = 1;
    if (!shape->references.count || !heap_spend(heap, count * shape->references.count))
        count = 0;
    for (; count-- > 0; start += shape->item_size)
        VECTOR_EACH(place, &shape->references)
            heap_add_reference(heap, page_cache_word(&heap->memory, start + place->offset), place->label);
    add_dependents(state, object);
    return true;
}

static void describe(struct managed_heap *heap, uint64_t object, struct heap_layout *out)
{
    const struct shape *shape = shape_of_object(heap->state, object);
    if (shape)
        shape_describe(heap->state, shape, out);
}

static const char *summarize(struct managed_heap *heap, uint64_t object)
{
    struct dotnet_heap *state = heap->state;
    const struct shape *shape = shape_of_object(state, object);
    if (!shape || !shape->item_size)
        return NULL;
    unsigned count = shape_item_count(state, shape, object);
    const char *text =
        shape->address == state->known.string ? dotnet_string(&state->dotnet, object, LONGEST_SUMMARY) : NULL;
    return text ? arena_format(&heap->arena, "\"%s\"%s", text, count > LONGEST_SUMMARY ? "..." : "")
                : arena_format(&heap->arena, "of length %u", count);
}

static void close_heap(struct managed_heap *heap)
{
    const struct dotnet_heap *state = heap->state;
    dac_destroy(state->dotnet.dac);
}

const struct heap_reader dotnet_heap_reader = {
    .open = open_heap, list_objects, list_roots, examine, describe, summarize, close_heap};
