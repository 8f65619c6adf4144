#include "managed/go/heap.h"

#include "machine/stack_frame.h"
#include "managed/go/heap_roots.h"

#include <inttypes.h>

enum { LONGEST_TEXT = 60 };

static struct error *open_heap(struct managed_heap *heap)
{
    struct go_typing *typing = heap->state = ARENA_NEW(&heap->arena, struct go_typing);
    typing->heap = heap;
    if (!go_runtime_find(heap->snapshot, &typing->runtime))
        return error_new("its program is missing");
    if (typing->runtime.problem)
        return error_new("%s", typing->runtime.problem);
    typing->layout = go_heap_layout_of(typing->runtime.module->image);
    if (typing->layout->problem)
        return error_new("%s", typing->layout->problem);
    heap->runtime = arena_format(&heap->arena, "Go 1.%d", go_version(typing->runtime.module->image));
    go_shapes_begin(heap, &typing->runtime, &typing->shapes);
    if (!typing->shapes.globals.count)
        VECTOR_PUSH(&heap->arena, &heap->notes,
                    "the program has no DWARF, so variables have no names and many objects no type; build it without "
                    "-ldflags=-w and -s");
    return NULL;
}

static void list_objects(struct managed_heap *heap)
{
    go_typing_list_objects(heap->state);
}

static void list_roots(struct managed_heap *heap)
{
    go_heap_roots_list(heap->state);
    go_typing_finish(heap->state);
}

static bool examine(struct managed_heap *heap, uint64_t address, struct heap_object *out)
{
    struct go_typing *typing = heap->state;
    struct go_object object;
    if (!go_typing_find(typing, address, &object))
        return false;
    struct go_shape *shape = go_typing_shape_of(typing, &object);
    const struct heap_type **untyped = &typing->states[object.span - typing->spans.items].untyped;
    out->size = object.span->object_size;
    if (!shape && !*untyped)
        *untyped = heap_type_named(heap, arena_format(&heap->arena, "(untyped, %" PRIu64 " bytes)", out->size), true);
    out->type = shape ? go_shape_shown(&typing->shapes, shape,
                                       go_span_is_packed(object.span) && !shape->is_repeated && shape->size < out->size)
                      : *untyped;
    go_typing_add_references(typing, &object);
    return true;
}

static enum heap_value_kind value_kind_of(const struct go_shape *shape)
{
    if (shape->kind == GO_KIND_BOOL)
        return HEAP_BOOLEAN;
    if (shape->kind >= GO_KIND_INT && shape->kind <= GO_KIND_FLOAT64)
        return shape->kind <= GO_KIND_INT64 ? HEAP_SIGNED : shape->kind <= GO_KIND_UINTPTR ? HEAP_UNSIGNED : HEAP_FLOAT;
    return shape->size == WORD_BYTES && shape->pointers.count ? HEAP_POINTER : HEAP_BYTES;
}

/* A slice, a string and an interface are shown word by word. */
static void add_field(struct managed_heap *heap, const char *name, uint64_t offset, const struct go_shape *shape,
                      struct heap_layout *out)
{
    bool is_interface = shape->kind == GO_KIND_INTERFACE;
    bool has_words = is_interface || shape->kind == GO_KIND_SLICE || shape->kind == GO_KIND_STRING;
    VECTOR_PUSH(&heap->arena, &out->fields,
                (struct heap_field){name, shape->name, (int64_t)offset, has_words ? WORD_BYTES : shape->size,
                                    has_words ? HEAP_POINTER : value_kind_of(shape)});
    for (uint64_t word = 1; has_words && word < smaller(shape->size / WORD_BYTES, 3); word++)
        VECTOR_PUSH(&heap->arena, &out->fields,
                    (struct heap_field){arena_format(&heap->arena, "%s (%s)", name,
                                                     is_interface ? "data"
                                                     : word == 1  ? "len"
                                                                  : "cap"),
                                        NULL, (int64_t)(offset + word * WORD_BYTES), WORD_BYTES,
                                        is_interface ? HEAP_POINTER : HEAP_SIGNED});
}

/* What the size class adds counts as padding. */
static void describe(struct managed_heap *heap, uint64_t address, struct heap_layout *out)
{
    struct go_typing *typing = heap->state;
    struct go_object object;
    if (!go_typing_find(typing, address, &object))
        return;
    struct go_shape *shape = go_typing_shape_of(typing, &object);
    uint64_t header = object.span->object_size - object.room;
    *out = (struct heap_layout){.size = object.span->object_size};
    if (header)
        VECTOR_PUSH(&heap->arena, &out->fields,
                    (struct heap_field){"type", NULL, -WORD_BYTES, WORD_BYTES, HEAP_POINTER, true});
    if (shape && shape->is_repeated) {
        out->size = header;
        out->item_size = shape->size;
        return;
    }
    if (shape)
        go_shape_complete(&typing->shapes, shape);
    if (!shape || (shape->is_loose && !shape->members.count))
        VECTOR_PUSH(&heap->arena, &out->fields, (struct heap_field){"(unknown)", NULL, 0, object.room});
    else if (!shape->members.count)
        add_field(heap, "(value)", 0, shape, out);
    else
        VECTOR_EACH(member, &shape->members)
            add_field(heap, member->name, member->offset, member->shape, out);
}

/* The length of a string is kept by whoever has it. */
static const char *summarize(struct managed_heap *heap, uint64_t address)
{
    struct go_typing *typing = heap->state;
    struct go_object object;
    char text[LONGEST_TEXT + 1] = "";
    if (!go_typing_find(typing, address, &object) || go_typing_shape_of(typing, &object) != typing->shapes.string_bytes)
        return NULL;
    page_cache_read(&heap->memory, object.address, text, smaller(object.room, LONGEST_TEXT));
    return arena_format(&heap->arena, "starting \"%s\"", text);
}

const struct heap_reader go_heap_reader = {NULL, open_heap, list_objects, list_roots, examine, describe, summarize};
