#include "managed/go/shape_pointers.h"

#include "base/text.h"
#include "machine/stack_frame.h"

enum { MOST_POINTERS = 4096, DEEPEST = 64, LONGEST_LABEL = 200, COST_OF_POINTER = 16 };

heap_label_t go_label_within(struct managed_heap *heap, const char *outer, heap_label_t inner)
{
    SCOPED(text_free) struct text text = {0};
    const char *rest = heap->labels.items[inner];
    text_format(&text, "%.*s%s%.*s", LONGEST_LABEL, outer, *outer && *rest && *rest != '[' ? "." : "", LONGEST_LABEL,
                rest);
    return heap_label(heap, text_string(&text));
}

static void add_pointer(struct go_shapes *shapes, struct go_shape *shape, struct go_pointer pointer)
{
    pointer.count = pointer.count ?: 1;
    if (shape->pointers.count < MOST_POINTERS && heap_spend(shapes->heap, COST_OF_POINTER))
        VECTOR_PUSH(&shapes->heap->arena, &shape->pointers, pointer);
    else
        shape->is_loose = true;
}

static const struct go_member *member_named(struct go_shapes *shapes, struct go_shape *shape, const char *name)
{
    if (!shape)
        return NULL;
    go_shapes_read(shapes, shape);
    VECTOR_EACH(member, &shape->members)
        if (string_equals(member->name, name))
            return member;
    return NULL;
}

static struct go_shape *element_of(struct go_shapes *shapes, struct go_shape *shape)
{
    if (shape)
        go_shapes_read(shapes, shape);
    return shape ? shape->element : NULL;
}

/* Of what a map holds, only whether it is a key or a value is of interest. */
static heap_label_t label_in_map(struct managed_heap *heap, heap_label_t label)
{
    static const char *const parts[][2] = {
        {"keys[]", "[key]"}, {"slots[].key", "[key]"}, {"values[]", "[]"}, {"elems[]", "[]"}, {"slots[].elem", "[]"}};
    const char *path = heap->labels.items[label];
    for (size_t index = 0; index < COUNT_OF(parts); index++)
        if (string_starts_with(path, parts[index][0]))
            return heap_label(heap,
                              arena_format(&heap->arena, "%s%s", parts[index][1], path + strlen(parts[index][0])));
    return HEAP_NO_LABEL;
}

/* Some of the runtime's pointers lead to more than their types say. */
static void refine(struct go_shapes *shapes, struct go_shape *shape, const char *field, struct go_pointer *pointer)
{
    if (shape->is_of_map) {
        pointer->label = label_in_map(shapes->heap, pointer->label);
        if (pointer->target && (string_ends_with(field, "buckets") || string_equals(field, "data")))
            pointer->kind = GO_TO_MANY;
        const struct go_member *groups =
            member_named(shapes, element_of(shapes, string_equals(field, "dirPtr") ? pointer->target : NULL), "groups");
        const struct go_member *data = groups ? member_named(shapes, groups->shape, "data") : NULL;
        if (data)
            *pointer = (struct go_pointer){pointer->offset,
                                           1,
                                           0,
                                           GO_OF_DIRECTORY,
                                           WORD_BYTES,
                                           HEAP_NO_LABEL,
                                           pointer->target,
                                           element_of(shapes, data->shape)};
    } else if (string_starts_with(shape->name, "hchan<") && string_equals(field, "buf")) {
        const struct go_member *type = member_named(shapes, shape, "elemtype");
        if (type)
            *pointer =
                (struct go_pointer){pointer->offset, 1, 0, GO_OF_CHANNEL, (int32_t)(type->offset - pointer->offset)};
    } else if (strstr(shape->name, "atomic.Pointer[") && pointer->kind == GO_UNTYPED) {
        /* Its first field is an empty array of pointers to the type. */
        pointer->target = element_of(shapes, element_of(shapes, shape->members.items->shape));
        pointer->kind = pointer->target ? GO_TO_ONE : GO_UNTYPED;
        pointer->label = HEAP_NO_LABEL;
    }
}

static void complete(struct go_shapes *shapes, struct go_shape *shape, int depth);

static void add_members(struct go_shapes *shapes, struct go_shape *shape, int depth)
{
    VECTOR_EACH(member, &shape->members) {
        if (member->shape == shape || member->offset + member->shape->size > shape->size)
            continue;
        complete(shapes, member->shape, depth + 1);
        shape->is_loose |= member->shape->is_loose;
        if (!member->offset)
            shape->depth = larger(shape->depth, member->shape->depth + 1);
        VECTOR_EACH(inner, &member->shape->pointers) {
            struct go_pointer pointer = *inner;
            pointer.offset += member->offset;
            pointer.label = go_label_within(shapes->heap, member->name, inner->label);
            refine(shapes, shape, member->name, &pointer);
            add_pointer(shapes, shape, pointer);
        }
    }
}

static void add_items(struct go_shapes *shapes, struct go_shape *shape, int depth)
{
    struct go_shape *item = shape->element;
    if (!item || item == shape || !item->size || shape->size < item->size)
        return;
    complete(shapes, item, depth + 1);
    shape->is_loose = item->is_loose;
    shape->depth = item->depth + 1;
    uint64_t count = shape->size / item->size;
    VECTOR_EACH(inner, &item->pointers) {
        struct go_pointer pointer = *inner;
        pointer.label = item->is_of_map ? inner->label : go_label_within(shapes->heap, "[]", inner->label);
        if (count > 1) {
            pointer.count = count;
            pointer.stride = item->size;
        }
        for (uint64_t index = 0; index < (count > 1 ? inner->count : 1) && !shape->is_loose;
             index++, pointer.offset += inner->stride)
            add_pointer(shapes, shape, pointer);
    }
}

static void complete(struct go_shapes *shapes, struct go_shape *shape, int depth)
{
    if (shape->is_complete)
        return;
    shape->is_complete = true;
    go_shapes_read(shapes, shape);
    switch (depth > DEEPEST ? 0 : shape->kind) {
    case GO_KIND_STRUCT:
        return add_members(shapes, shape, depth);
    case GO_KIND_ARRAY:
        return add_items(shapes, shape, depth);
    case GO_KIND_POINTER:
    case GO_KIND_MAP:
    case GO_KIND_CHANNEL:
    case GO_KIND_FUNCTION:
    case GO_KIND_UNSAFE_POINTER:
        return add_pointer(
            shapes, shape,
            (struct go_pointer){.kind = shape->element ? GO_TO_ONE : GO_UNTYPED, .target = shape->element});
    case GO_KIND_SLICE:
        return add_pointer(shapes, shape,
                           (struct go_pointer){.kind = shape->element ? GO_OF_SLICE : GO_UNTYPED,
                                               2 * WORD_BYTES,
                                               .target = shape->element});
    case GO_KIND_STRING:
        return add_pointer(shapes, shape, (struct go_pointer){.kind = GO_OF_STRING});
    case GO_KIND_INTERFACE:
        return add_pointer(shapes, shape, (struct go_pointer){WORD_BYTES, .kind = GO_OF_INTERFACE, -WORD_BYTES});
    default:
        shape->is_loose |= depth > DEEPEST;
    }
}

void go_shape_complete(struct go_shapes *shapes, struct go_shape *shape)
{
    complete(shapes, shape, 0);
}

struct go_shape *go_shape_array_of(struct go_shapes *shapes, struct go_shape *element)
{
    if (!element->array) {
        const char *name =
            element->is_of_map ? element->name : arena_format(&shapes->heap->arena, "[]%s", element->name);
        element->array =
            go_shapes_add(shapes, (struct go_shape){name, element->size, GO_KIND_ARRAY, .is_repeated = true,
                                                    .is_read = true, .element = element});
        go_shape_complete(shapes, element->array);
    }
    return element->array;
}

bool go_name_is_library(const char *name)
{
    static const char *const starts[] = {"[",        "*",         "map[",  "chan ", "closure of ", "runtime.",
                                         "runtime/", "internal/", "sync.", "sync/", "container/",  "list.",
                                         "context.", "reflect.",  "time.", "os."};
    for (size_t index = 0; index < COUNT_OF(starts); index++)
        if (string_starts_with(name, starts[index]))
            return true;
    return !strchr(name, '.');
}

/* The linker writes bucket<K,V> and the like, and the compiler map.group[K]V. */
static const char *name_of_map(const struct go_shape *shape, struct arena *arena)
{
    const char *name = shape->name;
    const char *part = string_starts_with(name, "hash<") || string_starts_with(name, "map<") ? "" : " (storage)";
    const char *start = name + strcspn(name, "<[");
    if (*start != '<')
        return arena_format(arena, "map%s%s", start, part);
    const char *comma = ++start;
    for (int depth = 0; *comma && (depth || *comma != ','); comma++)
        depth += (strchr("[({", *comma) != NULL) - (strchr("])}", *comma) != NULL);
    const char *value = comma + (*comma == ',');
    return arena_format(arena, "map[%.*s]%.*s%s", (int)(comma - start), start, (int)(strlen(value) - (*value != '\0')),
                        value, part);
}

const struct heap_type *go_shape_shown(struct go_shapes *shapes, struct go_shape *shape, bool is_packed)
{
    const struct heap_type **shown = is_packed ? &shape->shown_packed : &shape->shown;
    if (*shown)
        return *shown;
    struct arena *arena = &shapes->heap->arena;
    const char *name = shape->is_of_map ? name_of_map(shape, arena) : shape->name;
    if (string_starts_with(name, "hchan<") && string_ends_with(name, ">"))
        name = arena_format(arena, "chan %.*s", (int)(strlen(name) - strlen("hchan<>")), name + strlen("hchan<"));
    if (shape->kind == GO_KIND_STRING || shape->kind == GO_KIND_SLICE) /* their bytes and items have the plain names */
        name = arena_format(arena, "%s (header)", name);
    return *shown = heap_type_named(shapes->heap, is_packed ? arena_format(arena, "%s (packed)", name) : name,
                                    go_name_is_library(name));
}
