/* Objects lie one after another in segments, which each generation of each heap has a list of. What is free has a type
 * of its own. But the room that a thread has been given to allocate from is empty, and must be stepped over. */
#include "managed/dotnet/heap_objects.h"

#include "base/order.h"

#include <stdlib.h>

enum { GENERATIONS = 5, MOST_HEAPS = 1024, MOST_SEGMENTS = 1 << 20, LARGEST_SMALL_OBJECT = 85000 };
enum { SEGMENT_IS_FROZEN = 1, BACKGROUND_SWEEPING = 1 };

struct listing {
    struct dotnet_heap *state;
    struct spans rooms; /* by address */
    struct table seen;  /* the segments */
    bool is_busy;       /* some thread may be changing the heap */
};

static void add_room(struct listing *listing, uint64_t next, uint64_t limit)
{
    if (next && limit >= next)
        VECTOR_PUSH(&listing->state->heap->arena, &listing->rooms, (struct span){next, limit + SMALLEST_OBJECT});
}

static int compare_spans(const void *left, const void *right)
{
    return compare_numbers(((const struct span *)left)->start, ((const struct span *)right)->start);
}

static void find_rooms(struct listing *listing)
{
    struct dotnet_heap *state = listing->state;
    VECTOR_EACH(thread, &state->threads) {
        add_room(listing, (*thread)->data.allocation_next, (*thread)->data.allocation_limit);
        listing->is_busy |= (*thread)->data.is_cooperative;
    }
    uint64_t next = 0;
    uint64_t limit = 0;
    DAC_ASK(state->dotnet.dac, DAC_GLOBAL_ALLOCATION, DAC_OUT(&next), DAC_OUT(&limit));
    add_room(listing, next, limit);
    VECTOR_PUSH(&state->heap->arena, &listing->rooms, (struct span){UINT64_MAX, UINT64_MAX});
    qsort(listing->rooms.items, listing->rooms.count, sizeof *listing->rooms.items, compare_spans);
}

/* A thread takes the bytes of an object from its room before it gives that a type, and may first give it a length. */
static bool is_being_made(struct managed_heap *heap, uint64_t object, const struct span *room)
{
    if (room->start - object > LARGEST_SMALL_OBJECT || !heap_spend(heap, (room->start - object) / sizeof object))
        return false;
    for (uint64_t address = object; address < room->start; address += sizeof object)
        if (address != object + ARRAY_LENGTH && page_cache_word(&heap->memory, address))
            return false;
    return !heap->memory.lacks_memory;
}

static void give_up_segment(const struct listing *listing)
{
    struct managed_heap *heap = listing->state->heap;
    if (listing->is_busy && !heap->memory.lacks_memory && !heap->gaps.count)
        heap->unsettled = "an object is being allocated, or a background collection is under way";
    else
        heap_add_gap(heap, "a part of the heap is damaged, or is not at hand");
}

static void list_segment(const struct listing *listing, const struct dac_segment *segment, uint64_t end)
{
    struct dotnet_heap *state = listing->state;
    struct managed_heap *heap = state->heap;
    uint64_t object = segment->start;
    const struct span *room =
        listing->rooms.items + COUNT_UP_TO(listing->rooms.items, listing->rooms.count - 1, start, object - 1);
    while (object < end && heap_spend(heap, 1)) {
        if (object >= room->start) {
            object = larger(object, room++->end);
            continue;
        }
        const struct shape *shape = shape_of_object(state, object);
        uint64_t size = shape ? shape_size(shape, shape_item_count(state, shape, object)) : 0;
        if (!shape && is_being_made(heap, object, room)) {
            object = room->start;
            continue;
        }
        if (!shape || size > smaller(end, room->start) - object) {
            give_up_segment(listing);
            return;
        }
        if (shape->address != state->known.free && heap_add_object(heap, object) && segment->flags & SEGMENT_IS_FROZEN)
            heap_add_root(heap,
                          (struct heap_root){object, HEAP_ROOT_OTHER, heap_label(heap, "the runtime's constants")});
        object += size;
    }
}

/* Without regions, the younger generations lie in a segment of the oldest one's. */
static bool list_generation(struct listing *listing, const struct dac_heap *details, uint64_t next)
{
    struct dotnet *dotnet = &listing->state->dotnet;
    while (next && !listing->state->heap->unsettled) {
        void **seen = table_slot(&listing->seen, dotnet->arena, &next, sizeof next);
        struct dac_segment segment;
        if (*seen)
            break;
        *seen = listing;
        if (listing->seen.count > MOST_SEGMENTS || !DAC_ASK(dotnet->dac, DAC_SEGMENT, {next}, DAC_OUT(&segment)))
            return false;
        list_segment(listing, &segment, next == details->newest_segment ? details->allocated : segment.allocated);
        next = segment.next;
    }
    return true;
}

/* The one heap of a workstation has no address. */
static bool list_heap(struct listing *listing, uint64_t address)
{
    struct dac *dac = listing->state->dotnet.dac;
    struct dac_heap details;
    struct dac_generation generations[GENERATIONS];
    uint32_t count = 0;
    bool is_read = address ? DAC_ASK(dac, DAC_SERVER_HEAP, {address}, DAC_OUT(&details)) &&
                                 DAC_ASK(dac, DAC_SERVER_GENERATIONS, {address}, {GENERATIONS}, DAC_OUT(&generations),
                                         DAC_OUT(&count))
                           : DAC_ASK(dac, DAC_ONLY_HEAP, DAC_OUT(&details)) &&
                                 DAC_ASK(dac, DAC_GENERATIONS, {GENERATIONS}, DAC_OUT(&generations), DAC_OUT(&count));
    listing->is_busy |= details.background_state == BACKGROUND_SWEEPING;
    for (size_t index = 0; is_read && index < GENERATIONS; index++)
        is_read = list_generation(listing, &details, generations[index].first_segment);
    return is_read && count == GENERATIONS;
}

void dotnet_list_objects(struct dotnet_heap *state)
{
    struct listing listing = {state};
    find_rooms(&listing);
    uint64_t heaps[MOST_HEAPS] = {0};
    uint32_t count = state->collector.is_server ? smaller(state->collector.heap_count, MOST_HEAPS) : 1;
    bool is_whole = !state->collector.is_server ||
                    DAC_ASK(state->dotnet.dac, DAC_HEAPS, {count}, DAC_OUT(&heaps), DAC_OUT(&(uint32_t){0}));
    for (size_t index = 0; index < count && is_whole; index++)
        is_whole = list_heap(&listing, heaps[index]);
    if (!is_whole)
        heap_add_gap(state->heap, "the collector's lists of segments are damaged, or are not at hand");
}
