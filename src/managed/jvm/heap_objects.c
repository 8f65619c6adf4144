/* Objects lie one after another, from the bottom of each space to its top. But the process was not at a safepoint. So
 * each thread's allocation buffer has a part that is not yet used, an object may lack its header, and G1 leaves dead
 * objects whose classes are gone. The list passes over those, and may then miss an object, which is found if anything
 * refers to it. */
#include "managed/jvm/heap_objects.h"

#include "base/order.h"
#include "machine/stack_frame.h"
#include "managed/jvm/objects.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_REGIONS = 1 << 22, REGION_COST = 32, SIZE_TAG_BITS = 7, UNLOCKED = 1, LOCK_BITS = 3, MARK_BITS = 42 };

static int compare_spans(const void *first, const void *second)
{
    return compare_numbers(((const struct jvm_span *)first)->start, ((const struct jvm_span *)second)->start);
}

static void sort_spans(struct jvm_spans *spans)
{
    if (spans->count)
        qsort(spans->items, spans->count, sizeof *spans->items, compare_spans);
}

/* An object of G1's that is larger than a region goes on in the next. */
static void add_space(struct jvm_heap *state, uint64_t space, bool is_single, bool is_continued)
{
    struct jvm_span span = {jvm_word(&state->jvm, space + state->layout.space_bottom),
                            jvm_word(&state->jvm, space + state->layout.space_top), is_single};
    struct jvm_span *last = state->spans.count ? &state->spans.items[state->spans.count - 1] : NULL;
    if (!span.start || span.start > span.end || (span.start | span.end) % WORD_BYTES || span.end >> USER_ADDRESS_BITS)
        heap_add_gap(state->heap, "the collector's list of spaces is damaged, or is not at hand");
    else if (is_continued && last && last->end == span.start)
        last->end = span.end;
    else if (span.start < span.end)
        VECTOR_PUSH(&state->heap->arena, &state->spans, span);
}

static void add_regions(struct jvm_heap *state, uint64_t heap)
{
    struct jvm *jvm = &state->jvm;
    const struct jvm_layout *layout = &state->layout;
    uint64_t table = heap + layout->heap_regions + layout->regions_table;
    uint64_t items = jvm_word(jvm, table + layout->table_base);
    uint64_t count = smaller(jvm_word(jvm, table + layout->table_length), MOST_REGIONS);
    for (uint64_t index = 0; index < count && jvm_spend(jvm, REGION_COST); index++) {
        uint64_t region = jvm_word(jvm, items + WORD_BYTES * index);
        uint32_t kind = jvm_int(jvm, region + layout->region_kind);
        if (region && kind != layout->free_region)
            add_space(state, region, kind == layout->large_region, kind == layout->continued_region);
    }
}

void jvm_heap_find_spans(struct jvm_heap *state)
{
    struct jvm *jvm = &state->jvm;
    const struct jvm_layout *layout = &state->layout;
    uint64_t heap = jvm_word(jvm, layout->heap);
    if (layout->collector == JVM_G1) {
        add_regions(state, heap);
    } else {
        uint64_t young = jvm_word(jvm, layout->young_generation ?: heap + layout->heap_young);
        uint64_t old = jvm_word(jvm, layout->old_generation ?: heap + layout->heap_old);
        for (size_t index = 0; index < COUNT_OF(layout->young_spaces); index++)
            add_space(state, jvm_word(jvm, young + layout->young_spaces[index]), false, false);
        add_space(state, jvm_word(jvm, old + layout->old_space), false, false);
    }
    sort_spans(&state->spans);
}

/* How many bytes there are from the address to the end of its span. */
static uint64_t room_at(const struct jvm_heap *state, uint64_t address)
{
    size_t count = COUNT_UP_TO(state->spans.items, state->spans.count, start, address);
    return count && address < state->spans.items[count - 1].end ? state->spans.items[count - 1].end - address : 0;
}

static uint64_t int_field(struct jvm_heap *state, struct jvm_class *class, uint64_t address, const char *name)
{
    const struct jvm_field *field = jvm_class_field(&state->jvm, class, name);
    return field ? page_cache_integer(&state->heap->memory, address + field->offset, sizeof(int32_t)) : 0;
}

static uint64_t fixed_size(const struct jvm_class *class)
{
    return class->shape & ~SIZE_TAG_BITS;
}

static uint64_t length_of(struct jvm_heap *state, uint64_t address)
{
    return page_cache_integer(&state->heap->memory, address + jvm_header_size(&state->layout), sizeof(int32_t));
}

/* A chunk's frames are followed by a bit for each place in them that can hold a reference. */
static uint64_t size_of(struct jvm_heap *state, const struct jvm_heap_class *known, uint64_t address)
{
    struct jvm_class *class = known->class;
    if (class->shape < 0)
        return jvm_items_offset(class->shape) + jvm_item_size(class->shape) * length_of(state, address);
    if (known->kind == JVM_MIRROR)
        return WORD_BYTES * page_cache_integer(&state->heap->memory, address + state->layout.mirror_size, 4);
    if (known->kind != JVM_STACK_CHUNK)
        return fixed_size(class);
    uint64_t bytes = WORD_BYTES * int_field(state, class, address, "size");
    return fixed_size(class) + bytes + align_up(bytes / jvm_reference_size(&state->layout), 64) / 8;
}

static struct jvm_heap_class *measure_within(struct jvm_heap *state, uint64_t address, uint64_t room, uint64_t *size)
{
    const struct jvm_layout *layout = &state->layout;
    uint64_t header = room ? page_cache_word(&state->heap->memory, address + jvm_class_offset(layout)) : 0;
    struct jvm_heap_class *class = header ? jvm_heap_class_at(state, jvm_class_in_header(layout, header)) : NULL;
    *size = class ? (size_of(state, class, address) + layout->alignment - 1) & -layout->alignment : 0;
    return *size && *size <= room ? class : NULL;
}

struct jvm_heap_class *jvm_heap_measure(struct jvm_heap *state, uint64_t address, uint64_t *size)
{
    return measure_within(state, address, address % WORD_BYTES ? 0 : room_at(state, address), size);
}

/* A buffer keeps some room beyond its end. That end may be brought forward for sampling, and the real one follows it.
 */
static struct jvm_spans find_unused(struct jvm_heap *state)
{
    struct jvm *jvm = &state->jvm;
    const struct jvm_layout *layout = &state->layout;
    uint64_t filler = layout->has_compact_headers ? 0 : layout->has_narrow_classes || layout->version > 17 ? 2 : 3;
    uint64_t reserve = align_up(WORD_BYTES * larger(layout->prefetched_words, filler), layout->alignment);
    struct jvm_spans unused = {0};
    VECTOR_EACH(thread, &state->threads) {
        uint64_t buffer = thread->address + layout->thread_buffer;
        struct jvm_span span = {jvm_word(jvm, buffer + layout->buffer_top),
                                jvm_word(jvm, buffer + layout->buffer_end + WORD_BYTES) + reserve};
        if (span.start && span.start <= span.end && span.end - span.start <= room_at(state, span.start))
            VECTOR_PUSH(&state->heap->arena, &unused, span);
    }
    sort_spans(&unused);
    return unused;
}

static bool has_plain_mark(struct jvm_heap *state, uint64_t address)
{
    uint64_t mark = page_cache_word(&state->heap->memory, address);
    return (mark & LOCK_BITS) == UNLOCKED && (state->layout.has_compact_headers || !(mark >> MARK_BITS));
}

/* Returns how many bytes it has passed over. */
static uint64_t list_span(struct jvm_heap *state, struct jvm_span span)
{
    uint64_t passed = 0;
    bool is_lost = false;
    if (!heap_spend(state->heap, (span.end - span.start) / WORD_BYTES))
        return 0;
    for (uint64_t next = span.start, size = 0; next < span.end; next += size) {
        const struct jvm_heap_class *class =
            is_lost && !has_plain_mark(state, next) ? NULL : measure_within(state, next, span.end - next, &size);
        is_lost = !class;
        if (is_lost) {
            bool is_there = page_cache_read(&state->heap->memory, next, &(char){0}, 1);
            size = is_there ? WORD_BYTES : PAGE_BYTES - next % PAGE_BYTES;
            passed += is_there ? size : 0;
        } else if (class->kind != JVM_FILLER) {
            heap_add_object(state->heap, next);
        }
    }
    return passed;
}

void jvm_heap_list_objects(struct managed_heap *heap)
{
    struct jvm_heap *state = heap->state;
    struct jvm_spans unused = find_unused(state);
    uint64_t passed = 0;
    size_t gap = 0;
    VECTOR_EACH(span, &state->spans) {
        uint64_t start = span->start;
        if (span->is_single) {
            heap_add_object(heap, start);
            continue;
        }
        for (; gap < unused.count && unused.items[gap].start < span->end; gap++) {
            if (unused.items[gap].start >= start)
                passed += list_span(state, (struct jvm_span){start, unused.items[gap].start});
            start = larger(start, unused.items[gap].end);
        }
        if (start < span->end)
            passed += list_span(state, (struct jvm_span){start, span->end});
    }
    if (passed)
        VECTOR_PUSH(&heap->arena, &heap->notes,
                    arena_format(&heap->arena,
                                 "%" PRIu64 " bytes are not counted: they are of objects that were being made, or of "
                                 "garbage whose class is gone",
                                 passed));
}

static uint64_t reference_at(struct jvm_heap *state, uint64_t address)
{
    struct page_cache *memory = &state->heap->memory;
    return jvm_widen(&state->layout, state->layout.has_narrow_references
                                         ? page_cache_integer(memory, address, sizeof(uint32_t))
                                         : page_cache_word(memory, address));
}

void jvm_heap_guess(struct jvm_heap *state, uint64_t word, uint64_t out[3])
{
    const struct jvm_layout *layout = &state->layout;
    const uint64_t candidates[] = {word, layout->has_narrow_references ? jvm_widen(layout, (uint32_t)word) : 0,
                                   layout->has_narrow_references ? jvm_widen(layout, word >> 32) : 0};
    for (size_t index = 0; index < COUNT_OF(candidates); index++)
        out[index] = jvm_heap_measure(state, candidates[index], &(uint64_t){0}) ? candidates[index] : 0;
}

static void add_frozen_frames(struct jvm_heap *state, struct jvm_class *class, uint64_t address)
{
    uint64_t start = address + fixed_size(class);
    uint64_t words = int_field(state, class, address, "size");
    heap_label_t label = heap_label(state->heap, "[variable]");
    for (uint64_t index = int_field(state, class, address, "sp"); index < words; index++) {
        uint64_t objects[3];
        jvm_heap_guess(state, page_cache_word(&state->heap->memory, start + WORD_BYTES * index), objects);
        for (size_t each = 0; each < COUNT_OF(objects); each++)
            heap_add_reference(state->heap, objects[each], label);
    }
}

/* A mirror has its class's static fields after its own. */
static void add_statics(struct jvm_heap *state, uint64_t address, uint64_t size)
{
    struct managed_heap *heap = state->heap;
    uint64_t mirrored = page_cache_word(&heap->memory, address + state->layout.mirror_class);
    const struct jvm_heap_class *known = table_find(&state->classes_by_address, &mirrored, sizeof mirrored);
    if (!known || known->kind == JVM_FILLER || !heap_spend(heap, jvm_class_fields(&state->jvm, known->class)->count))
        return;
    heap_add_reference(heap, jvm_class_constants(&state->jvm, known->class), state->constants_label);
    VECTOR_EACH(field, &known->class->fields)
        if (field->is_static && jvm_field_is_reference(field) && field->offset < size)
            heap_add_reference(heap, reference_at(state, address + field->offset), heap_label(heap, field->name));
}

bool jvm_heap_examine(struct managed_heap *heap, uint64_t address, struct heap_object *out)
{
    struct jvm_heap *state = heap->state;
    const struct jvm_heap_class *known = jvm_heap_measure(state, address, &out->size);
    if (!known || known->kind == JVM_FILLER)
        return false;
    int32_t shape = known->class->shape;
    bool has_items = shape < 0 && jvm_has_reference_items(shape);
    uint64_t steps = has_items || known->kind == JVM_STACK_CHUNK ? out->size / sizeof(uint32_t) : 0;
    if (!heap_spend(heap, steps + known->slots.count))
        return false;
    out->type = known->type;
    VECTOR_EACH(slot, &known->slots)
        heap_add_reference(heap, reference_at(state, address + slot->offset), slot->label);
    for (uint64_t index = 0, count = has_items ? length_of(state, address) : 0; index < count; index++)
        heap_add_reference(heap, reference_at(state, address + jvm_items_offset(shape) + jvm_item_size(shape) * index),
                           known->item_label);
    heap_add_reference(heap, known->mirror, state->class_label);
    if (known->kind == JVM_MIRROR)
        add_statics(state, address, out->size);
    if (known->kind == JVM_STACK_CHUNK)
        add_frozen_frames(state, known->class, address);
    return true;
}
