#include "managed/go/typing.h"

#include "base/text.h"
#include "machine/stack_frame.h"

enum { LARGEST_SMALL = 32 << 10, MOST_PAGES_OF_SMALL = 10, MOST_PARTS = 1 << 20 };

/* An object's state is the number of its shape, above these bits. */
enum rank { RANK_NONE, RANK_PART, RANK_ARRAY, RANK_WHOLE };
enum { RANK_BITS = 3, IS_PENDING = 4, IS_SEEN = 8, IS_ALLOCATED = 16, SHAPE_SHIFT = 5 };

/* Those before the index of the first free one are allocated, and so are those that the last sweep kept. While a span
 * is swept, only the marks have the latter. */
static void list_span(struct go_typing *typing, const struct go_span *span, struct go_span_state *state)
{
    struct managed_heap *heap = typing->heap;
    struct page_cache *memory = &heap->memory;
    const struct go_heap_layout *layout = typing->layout;
    uint64_t room = (span->end - span->start) / span->object_size;
    if (!heap_spend(heap, room))
        return;
    state->objects = ARENA_ARRAY(&heap->arena, uint32_t, room);
    uint64_t count = smaller(page_cache_integer(memory, span->record + layout->span.slots, sizeof(uint16_t)), room);
    uint64_t first_free = page_cache_integer(memory, span->record + layout->span.first_free, sizeof(uint16_t));
    uint64_t kept = page_cache_word(memory, span->record + layout->span.kept_bits);
    uint64_t marks = page_cache_word(memory, span->record + layout->span.mark_bits);
    for (uint64_t index = 0, bits = 0; index < count; index++) {
        if (index % 8 == 0 && index + 8 > first_free)
            bits = page_cache_integer(memory, kept + index / 8, 1) | page_cache_integer(memory, marks + index / 8, 1);
        if (index >= first_free && !(bits >> index % 8 & 1))
            continue;
        state->objects[index] = IS_ALLOCATED;
        struct go_object object;
        if (go_typing_find(typing, span->start + index * span->object_size, &object))
            heap_add_object(heap, object.address);
    }
}

void go_typing_list_objects(struct go_typing *typing)
{
    struct managed_heap *heap = typing->heap;
    if (!go_spans_read(&typing->runtime, &heap->memory, heap->budget, &heap->arena, &typing->spans))
        heap_add_gap(heap, "the runtime's list of spans is damaged, or is not all at hand");
    typing->pointer_bits = go_pointer_bits_find(&typing->runtime);
    typing->states = ARENA_ARRAY(&heap->arena, struct go_span_state, typing->spans.count);
    uint64_t pages = 0;
    VECTOR_EACH(span, &typing->spans)
        pages += smaller((span->end - span->start) / GO_SPAN_PAGE + 1, MOST_PAGES_OF_SMALL);
    typing->recent_mask = UINT64_MAX >> __builtin_clzll(pages | 1);
    typing->recent_spans = ARENA_ARRAY(&heap->arena, struct go_recent_span, typing->recent_mask + 1);
    for (size_t index = 0; index < typing->spans.count; index++)
        list_span(typing, &typing->spans.items[index], &typing->states[index]);
}

static bool says_its_type(const struct go_typing *typing, const struct go_span *span)
{
    return typing->layout->span.large_type != GO_FIELD_ABSENT && span->has_pointers &&
           span->object_size > GO_LARGEST_WITHOUT_HEADER;
}

static struct go_recent_span *recent_span_for(const struct go_typing *typing, uint64_t address)
{
    return &typing->recent_spans[address / GO_SPAN_PAGE & typing->recent_mask];
}

/* The object may be free. */
static bool locate(struct go_typing *typing, uint64_t address, struct go_object *out)
{
    struct go_recent_span *recent = recent_span_for(typing, address);
    if (address - recent->start >= recent->length) {
        const struct go_span *span = typing->spans.count ? go_span_at(&typing->spans, address) : NULL;
        uint32_t *objects = span ? typing->states[span - typing->spans.items].objects : NULL;
        if (!objects)
            return false;
        *recent = (struct go_recent_span){span->start,
                                          span->end - span->start,
                                          span->object_size,
                                          span - typing->spans.items,
                                          says_its_type(typing, span) && !span->is_large ? WORD_BYTES : 0,
                                          objects};
    }
    uint64_t index = (address - recent->start) / recent->object_size;
    *out = (struct go_object){&typing->spans.items[recent->number], &recent->objects[index],
                              recent->start + index * recent->object_size + recent->header,
                              recent->object_size - recent->header};
    return true;
}

bool go_typing_find(struct go_typing *typing, uint64_t address, struct go_object *out)
{
    return locate(typing, address, out) && *out->state;
}

/* Whether the allocator would give so many bytes that much room. */
static bool fits(uint64_t bytes, uint64_t room)
{
    uint64_t step = room <= 32              ? 8
                    : room <= 256           ? 16
                    : room <= 512           ? 32
                    : room <= LARGEST_SMALL ? room / 5
                                            : GO_SPAN_PAGE;
    return bytes <= room && room - bytes < step;
}

/* The type is that of the object, or of its items. */
static struct go_shape *shape_in_header(struct go_typing *typing, const struct go_object *object)
{
    const struct go_span *span = object->span;
    if (!says_its_type(typing, span))
        return NULL;
    uint64_t place = span->is_large ? span->record + typing->layout->span.large_type : object->address - WORD_BYTES;
    struct go_shape *shape = go_shapes_of_word(&typing->shapes, page_cache_word(&typing->heap->memory, place));
    if (!shape || !shape->size || shape->size > object->room)
        return NULL;
    return 2 * shape->size > object->room ? shape : go_shape_array_of(&typing->shapes, shape);
}

struct go_shape *go_typing_shape_of(struct go_typing *typing, const struct go_object *object)
{
    return *object->state >> SHAPE_SHIFT ? typing->shapes.all.items[*object->state >> SHAPE_SHIFT]
                                         : shape_in_header(typing, object);
}

/* A value that is one pointer is kept in the interface itself. */
static struct go_target target_of_interface(struct go_typing *typing, uint64_t address, uint64_t word)
{
    struct go_shape *shape = go_shapes_of_word(&typing->shapes, word);
    if (shape)
        go_shape_complete(&typing->shapes, shape);
    if (shape && shape->size == WORD_BYTES && shape->pointers.count)
        shape = shape->pointers.items->kind == GO_TO_ONE ? shape->pointers.items->target : NULL;
    return (struct go_target){address, shape};
}

struct go_target go_typing_target(struct go_typing *typing, const struct go_pointer *pointer, uint64_t place,
                                  uint64_t companion)
{
    struct page_cache *memory = &typing->heap->memory;
    struct go_shapes *shapes = &typing->shapes;
    const struct module *module = typing->runtime.module;
    uint64_t address = page_cache_word(memory, place);
    uint64_t other = companion && pointer->companion ? page_cache_word(memory, companion) : 0;
    struct go_shape *items = pointer->target;
    switch (pointer->kind) {
    case GO_TO_ONE:
        return (struct go_target){address, pointer->target};
    case GO_OF_STRING:
        return (struct go_target){address, shapes->string_bytes};
    case GO_UNTYPED: /* it is half of an interface if a type comes before it */
        return other >= module->start && other < module->end ? target_of_interface(typing, address, other)
                                                             : (struct go_target){address};
    case GO_OF_INTERFACE:
        return target_of_interface(typing, address, other);
    case GO_OF_DIRECTORY:
        if (!other)
            return (struct go_target){address, companion ? pointer->group : NULL};
        break;
    case GO_OF_CHANNEL:
        items = go_shapes_of_word(shapes, other);
        other = 0;
        break;
    case GO_OF_SLICE: /* one with no room may point anywhere */
        items = companion && !other ? NULL : items;
        break;
    case GO_TO_MANY:
        break;
    }
    return (struct go_target){address, items && items->size ? go_shape_array_of(shapes, items) : NULL,
                              smaller(other, UINT32_MAX)};
}

static void queue(struct go_typing *typing, const struct go_object *object)
{
    uint32_t number = object->span - typing->spans.items;
    if (!object->span->has_pointers)
        return;
    *object->state |= IS_PENDING;
    if (!typing->states[number].is_queued)
        VECTOR_PUSH(&typing->brief, &typing->queue, number);
    typing->states[number].is_queued = true;
}

static void set_shape(struct go_typing *typing, const struct go_object *object, const struct go_shape *shape,
                      enum rank rank)
{
    *object->state = (shape ? shape->number << SHAPE_SHIFT | rank : 0) | IS_ALLOCATED | IS_SEEN;
    queue(typing, object);
}

/* A pointer to a struct is also one to its first field. The code of a generic function knows only its types' shapes. */
static bool is_better(struct go_typing *typing, struct go_shape *shape, struct go_shape *known)
{
    if (shape == known || shape->size != known->size)
        return shape->size > known->size;
    go_shape_complete(&typing->shapes, shape);
    go_shape_complete(&typing->shapes, known);
    bool is_generic = strstr(shape->name, "go.shape.");
    return is_generic == (strstr(known->name, "go.shape.") != NULL) ? shape->depth > known->depth : !is_generic;
}

static enum rank rank_of(const struct go_object *object, struct go_target target, bool is_string)
{
    const struct go_shape *shape = target.shape;
    uint64_t offset = target.address - object->address;
    if (!shape->is_repeated)
        return !offset && fits(shape->size, object->room) ? RANK_WHOLE
               : go_span_is_packed(object->span)          ? RANK_PART
                                                          : RANK_NONE;
    if (!is_string && offset < object->room && offset % shape->size == 0 &&
        (target.count
             ? target.count <= object->room / shape->size && fits(offset + target.count * shape->size, object->room)
             : !offset || shape->is_of_map))
        return RANK_ARRAY;
    return object->span->has_pointers ? RANK_NONE : RANK_PART;
}

static void add_part(struct go_typing *typing, struct go_target target)
{
    go_shape_complete(&typing->shapes, target.shape);
    if (!target.shape->pointers.count || typing->parts_met.count == MOST_PARTS)
        return;
    void **met = table_slot(&typing->parts_met, &typing->brief, &target, sizeof target);
    if (!*met)
        VECTOR_PUSH(&typing->brief, &typing->parts, target);
    *met = typing;
}

uint64_t go_typing_claim(struct go_typing *typing, struct go_target target)
{
    struct go_object object;
    if (!go_typing_find(typing, target.address, &object))
        return 0;
    if (!(*object.state & IS_SEEN)) {
        const struct go_shape *shape = shape_in_header(typing, &object);
        set_shape(typing, &object, shape, shape && shape->is_repeated ? RANK_ARRAY : RANK_WHOLE);
    }
    if (!target.shape || !target.shape->size)
        return object.address;
    enum rank known = *object.state & RANK_BITS;
    struct go_shape *shape = typing->shapes.all.items[*object.state >> SHAPE_SHIFT];
    enum rank rank = rank_of(&object, target, target.shape == typing->shapes.string_bytes);
    /* A pointer to the first item of an array of one or two fits as well as the array does. */
    bool is_item = known == RANK_ARRAY && shape->element == target.shape && says_its_type(typing, object.span);
    if ((rank > known && !is_item) || (rank && rank == known && is_better(typing, target.shape, shape)))
        set_shape(typing, &object, target.shape, rank);
    else if (!rank && !known && object.span->has_pointers)
        add_part(typing, target);
    return object.address;
}

/* Gives the place from which words are not accounted for. */
static uint64_t walk_shape(struct go_typing *typing, const struct go_shape *shape, uint64_t start, uint64_t end,
                           struct go_visitor visitor)
{
    uint64_t count = smaller((end - start) / shape->size, shape->is_repeated ? UINT64_MAX : 1);
    for (uint64_t base = start; shape->pointers.count && base < start + count * shape->size; base += shape->size) {
        VECTOR_EACH(pointer, &shape->pointers) {
            if (!heap_spend(typing->heap, pointer->count))
                return end;
            for (uint64_t index = 0, place = base + pointer->offset; index < pointer->count;
                 index++, place += pointer->stride)
                if (page_cache_word(&typing->heap->memory, place))
                    visitor.visit(visitor.context, pointer, place);
        }
    }
    return shape->is_loose || !count ? start : end;
}

void go_typing_walk(struct go_typing *typing, struct go_shape *shape, uint64_t start, uint64_t end,
                    struct go_visitor visitor)
{
    static const struct go_pointer first = {.count = 1};
    static const struct go_pointer later = {.count = 1, .companion = -WORD_BYTES};
    if (shape && shape->size) {
        go_shape_complete(&typing->shapes, shape);
        start = walk_shape(typing, shape, start, end, visitor);
    }
    struct page_cache *memory = &typing->heap->memory;
    struct go_object object = {0};
    if (start == end || !heap_spend(typing->heap, (end - start) / WORD_BYTES))
        return;
    bool is_in_heap = locate(typing, start, &object);
    for (uint64_t place = start; end - place >= WORD_BYTES; place += WORD_BYTES) {
        enum go_word word =
            is_in_heap ? go_pointer_bits_at(&typing->pointer_bits, memory, object.span, place) : GO_WORD_POINTER;
        if (word == GO_WORD_PAST_POINTERS)
            break;
        if (word == GO_WORD_POINTER && page_cache_word(memory, place) >= PAGE_BYTES)
            visitor.visit(visitor.context, place == start ? &first : &later, place);
    }
}

static void walk_object(struct go_typing *typing, const struct go_object *object, struct go_visitor visitor)
{
    if (object->span->has_pointers)
        go_typing_walk(typing, go_typing_shape_of(typing, object), object->address, object->address + object->room,
                       visitor);
}

/* The pointers of a map lead all over the heap. Taken a few dozen at a time, their waits for memory overlap. */
static bool add_to_batch(struct go_typing *typing, struct go_target target, heap_label_t label)
{
    __builtin_prefetch(recent_span_for(typing, target.address));
    typing->batch_labels[typing->batch_count] = label;
    typing->batch[typing->batch_count++] = target;
    return typing->batch_count == GO_BATCH;
}

static void claim_batch(struct go_typing *typing)
{
    struct go_object object;
    for (size_t index = 0; index < typing->batch_count; index++) {
        if (locate(typing, typing->batch[index].address, &object)) {
            __builtin_prefetch(object.state);
            __builtin_prefetch(object.span);
            __builtin_prefetch(&typing->states[object.span - typing->spans.items]);
        }
    }
    for (size_t index = 0; index < typing->batch_count; index++)
        go_typing_claim(typing, typing->batch[index]);
    typing->batch_count = 0;
}

static void claim_at(void *context, const struct go_pointer *pointer, uint64_t place)
{
    if (add_to_batch(context, go_typing_target(context, pointer, place, place + pointer->companion), HEAP_NO_LABEL))
        claim_batch(context);
}

static void refer_to_batch(struct go_typing *typing)
{
    struct go_object object;
    for (size_t index = 0; index < typing->batch_count; index++)
        typing->batch[index].address = locate(typing, typing->batch[index].address, &object) ? object.address : 0;
    for (size_t index = 0; index < typing->batch_count; index++)
        heap_add_reference(typing->heap, typing->batch[index].address, typing->batch_labels[index]);
    typing->batch_count = 0;
}

static void refer_at(void *context, const struct go_pointer *pointer, uint64_t place)
{
    struct go_typing *typing = context;
    if (add_to_batch(typing, (struct go_target){page_cache_word(&typing->heap->memory, place)}, pointer->label))
        refer_to_batch(typing);
}

void go_typing_add_references(struct go_typing *typing, const struct go_object *object)
{
    walk_object(typing, object, (struct go_visitor){refer_at, typing});
    refer_to_batch(typing);
}

static void follow_span(struct go_typing *typing, uint32_t number)
{
    const struct go_span *span = &typing->spans.items[number];
    typing->states[number].is_queued = false;
    uint32_t *state = typing->states[number].objects;
    for (uint64_t address = span->start; address < span->end; address += span->object_size, state++) {
        struct go_object object;
        if (!(*state & IS_PENDING) || !go_typing_find(typing, address, &object))
            continue;
        const struct go_shape *closure =
            *state & RANK_BITS
                ? NULL
                : go_shapes_of_closure(&typing->shapes, page_cache_word(&typing->heap->memory, object.address));
        if (closure && closure->size <= object.room)
            *state |= closure->number << SHAPE_SHIFT | RANK_PART;
        *state &= ~IS_PENDING;
        walk_object(typing, &object, (struct go_visitor){claim_at, typing});
    }
}

/* What is known of a part says nothing of its object, but still leads on. */
static void follow_part(struct go_typing *typing, struct go_target part)
{
    struct go_object object;
    if (!go_typing_find(typing, part.address, &object) || (*object.state & RANK_BITS) > RANK_PART ||
        part.address < object.address)
        return;
    uint64_t left = object.address + object.room - part.address;
    uint64_t count = smaller(larger(part.count, 1), left / part.shape->size);
    go_typing_walk(typing, part.shape, part.address, part.address + count * part.shape->size,
                   (struct go_visitor){claim_at, typing});
}

void go_typing_finish(struct go_typing *typing)
{
    while (typing->queue.count || typing->parts.count) {
        if (typing->queue.count)
            follow_span(typing, typing->queue.items[--typing->queue.count]);
        else
            follow_part(typing, typing->parts.items[--typing->parts.count]);
        claim_batch(typing);
    }
    arena_free(&typing->brief);
}
