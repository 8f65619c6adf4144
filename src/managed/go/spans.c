#include "managed/go/spans.h"

#include "base/order.h"
#include "machine/stack_frame.h"

#include <stdlib.h>

enum { SPAN_IN_USE = 1, LAST_SPAN_STATE = 2, CLASS_WITHOUT_POINTERS = 1, MOST_OBJECTS = 1 << 16 };
/* The list of spans is outside the heap, and has room for at least so many. It lies early in runtime.mheap_. */
enum { SMALLEST_LIST = 8192, SEARCHED_BYTES = 128 << 10 };

static bool is_list_of_spans(const struct go_runtime *runtime, uint64_t address)
{
    const struct go_heap_layout *layout = go_heap_layout_of(runtime->module->image);
    struct go_slice list;
    if (!snapshot_read(runtime->snapshot, address, &list, sizeof list) || list.items % PAGE_BYTES || !list.count ||
        list.count > list.capacity || list.capacity < SMALLEST_LIST || list.capacity > INT32_MAX)
        return false;
    uint64_t span = go_runtime_word(runtime, list.items);
    uint64_t start = go_runtime_word(runtime, span + layout->span.start);
    return start && start % GO_SPAN_PAGE == 0 && go_runtime_word(runtime, span + layout->span.pages) &&
           snapshot_integer(runtime->snapshot, span + layout->span.state, 1) <= LAST_SPAN_STATE;
}

static uint64_t list_after(const struct go_runtime *runtime, uint64_t start)
{
    for (uint64_t address = start; start % WORD_BYTES == 0 && address < start + SEARCHED_BYTES; address += WORD_BYTES)
        if (is_list_of_spans(runtime, address))
            return address;
    return 0;
}

static bool is_heap(const struct go_runtime *runtime, uint64_t address)
{
    return list_after(runtime, address) != 0;
}

static int compare_spans(const void *first, const void *second)
{
    return compare_numbers(((const struct go_span *)first)->start, ((const struct go_span *)second)->start);
}

/* False if it is damaged. One that is not in use is left empty. */
static bool read_span(const struct go_heap_layout *layout, struct page_cache *memory, uint64_t record,
                      struct go_span *out)
{
    uint8_t state = 0;
    *out = (struct go_span){0};
    if (!page_cache_read(memory, record + layout->span.state, &state, sizeof state))
        return false;
    if (state != SPAN_IN_USE)
        return true;
    uint64_t size_class = page_cache_integer(memory, record + layout->span.size_class, 1);
    struct go_span span = {.start = page_cache_word(memory, record + layout->span.start),
                           .object_size = page_cache_word(memory, record + layout->span.object_size),
                           .specials = page_cache_word(memory, record + layout->span.specials),
                           .record = record,
                           .has_pointers = !(size_class & CLASS_WITHOUT_POINTERS),
                           .is_large = size_class <= CLASS_WITHOUT_POINTERS};
    uint64_t size = page_cache_word(memory, record + layout->span.pages) * GO_SPAN_PAGE;
    if (span.object_size < WORD_BYTES || span.object_size > size || size / span.object_size > MOST_OBJECTS)
        return false;
    span.end = span.start + size / span.object_size * span.object_size;
    *out = span;
    return span.end > span.start;
}

bool go_spans_read(const struct go_runtime *runtime, struct page_cache *memory, uint64_t limit, struct arena *arena,
                   struct go_spans *out)
{
    const struct go_heap_layout *layout = go_heap_layout_of(runtime->module->image);
    uint64_t heap = layout->problem ? 0 : go_runtime_variable(runtime, "runtime.stackpoolalloc", is_heap);
    struct go_slice list = heap ? go_slice_at(memory, list_after(runtime, heap)) : (struct go_slice){0};
    uint64_t sound = 0;
    for (uint64_t index = 0; index < list.count && memory->bytes_read <= limit; index++) {
        uint64_t record = page_cache_word(memory, list.items + index * WORD_BYTES);
        struct go_span span;
        if (!record)
            break;
        sound += read_span(layout, memory, record, &span);
        if (span.end > span.start)
            VECTOR_PUSH(arena, out, span);
    }
    if (!out->count)
        return false;
    qsort(out->items, out->count, sizeof *out->items, compare_spans);
    size_t kept = 1;
    for (size_t index = 1; index < out->count; index++)
        if (out->items[index].start >= out->items[kept - 1].end)
            out->items[kept++] = out->items[index];
    bool is_whole = sound == list.count && kept == out->count && !memory->has_failed;
    out->count = kept;
    return is_whole;
}

struct go_span *go_span_at(const struct go_spans *spans, uint64_t address)
{
    if (address < spans->items[0].start || address >= spans->items[spans->count - 1].end)
        return NULL;
    struct go_span *span = &spans->items[COUNT_UP_TO(spans->items, spans->count, start, address) - 1];
    return address < span->end ? span : NULL;
}
