/* A method table starts with flags, which hold the size of an item, and the base size. Before it, at falling addresses,
 * lies a count, and then the series of references. The runtime's gcdesc.h has that layout. */
#include "managed/dotnet/heap_shapes.h"

#include "base/text.h"

#include <strings.h>

enum { MOST_SHAPES = 1 << 20, LARGEST_BASE = 1 << 27, MOST_NESTING = 16, WORD = sizeof(uint64_t) };

struct shape *shape_find(struct dotnet_heap *state, uint64_t address)
{
    struct dotnet *dotnet = &state->dotnet;
    struct shape *shape = table_find(&state->shapes, &address, sizeof address);
    if (shape || state->shapes.count >= MOST_SHAPES)
        return shape;
    uint64_t first = dotnet_word(dotnet, address);
    shape = *table_slot(&state->shapes, dotnet->arena, &address, sizeof address) =
        ARENA_NEW(dotnet->arena, struct shape);
    *shape = (struct shape){address, NULL, first >> 32, (int32_t)first < 0 ? (uint16_t)first : 0};
    if (shape->base_size > 2 * WORD && shape->base_size < LARGEST_BASE)
        shape->type = type_at(dotnet, address);
    return shape;
}

/* The field of a class or of its ancestors that has the byte at `offset`, unless that is padding; or NULL. */
static const struct field *field_at(struct dotnet_heap *state, struct dotnet_type *type, uint64_t offset)
{
    const struct field *found = NULL;
    for (unsigned depth = 0; type; type = type_parent(&state->dotnet, type, &depth)) {
        const struct fields *fields = type_fields(&state->dotnet, type);
        if (!heap_spend(state->heap, fields->count / 64))
            return NULL;
        VECTOR_EACH(field, fields)
            if (!field->is_static && field->offset <= offset && (!found || field->offset > found->offset))
                found = field;
    }
    return found;
}

/* Inside a collection, only keys and values mean anything to the user. */
static heap_label_t label_in_collection(const char *field)
{
    field += *field == '_';
    if (strcasecmp(field, "key") == 0)
        return HEAP_KEY;
    return strcasecmp(field, "value") == 0 || strcasecmp(field, "item") == 0 ? HEAP_ITEM : HEAP_NO_LABEL;
}

/* `type` is the object's own, or for an array that of its items, if those are structs. */
static heap_label_t label_at(struct dotnet_heap *state, const struct shape *shape, struct dotnet_type *type,
                             uint64_t offset)
{
    bool is_collection = string_starts_with(shape->type->name, "System.Collections.") &&
                         (!shape->item_size || !string_ends_with(shape->type->name, ">[]") || type);
    SCOPED(text_free) struct text path = {0};
    text_add(&path, shape->item_size ? "[]" : "");
    for (unsigned depth = 0; type && depth < MOST_NESTING; depth++) {
        const struct field *field = field_at(state, type, offset);
        if (!field)
            break;
        if (is_collection && label_in_collection(field->name) != HEAP_NO_LABEL)
            return label_in_collection(field->name);
        text_format(&path, "%s%s", path.length ? "." : "", field->name);
        offset -= field->offset;
        type = field->kind == FIELD_STRUCT ? type_at(&state->dotnet, field->type) : NULL;
    }
    return is_collection ? HEAP_NO_LABEL : heap_label(state->heap, text_string(&path));
}

static void add_series(struct dotnet_heap *state, struct shape *shape, struct dotnet_type *type, uint64_t offset,
                       uint64_t size)
{
    uint64_t limit = shape->item_size ?: shape->base_size - OBJECT_HEADER_BYTES;
    if (offset > limit || size > limit - offset || !heap_spend(state->heap, size))
        return;
    for (uint64_t end = offset + size; offset < end; offset += WORD) {
        heap_label_t label = label_at(state, shape, type, offset - (shape->item_size ? 0 : OBJECT_FIELDS));
        VECTOR_PUSH(state->dotnet.arena, &shape->references, (struct reference_place){offset, label});
    }
}

/* Items that are nothing but references have one series. For others the count is negative, and after the offset of the
 * first reference come pairs of halves: how many references there are, and how many bytes up to the next. */
static void find_item_references(struct dotnet_heap *state, struct shape *shape, struct dotnet_type *item)
{
    struct dotnet *dotnet = &state->dotnet;
    uint64_t next = shape->address - WORD;
    uint64_t count = dotnet_word(dotnet, next);
    if ((int64_t)count > 0) {
        add_series(state, shape, item, 0, shape->item_size);
        return;
    }
    uint64_t offset = dotnet_word(dotnet, next -= WORD) - (shape->base_size - OBJECT_HEADER_BYTES);
    for (count = smaller(-count, shape->item_size / WORD); count-- > 0 && heap_spend(state->heap, 1);) {
        uint64_t pair = dotnet_word(dotnet, next -= WORD);
        add_series(state, shape, item, offset, (uint64_t)(uint32_t)pair * WORD);
        offset += (uint64_t)(uint32_t)pair * WORD + (pair >> 32);
    }
}

/* Each series is an offset, and its size less that of the object. */
static void find_field_references(struct dotnet_heap *state, struct shape *shape)
{
    struct dotnet *dotnet = &state->dotnet;
    uint64_t next = shape->address - WORD;
    for (uint64_t count = smaller(dotnet_word(dotnet, next), shape->base_size / WORD);
         count-- > 0 && heap_spend(state->heap, 1);) {
        uint64_t offset = dotnet_word(dotnet, next -= WORD);
        add_series(state, shape, shape->type, offset, dotnet_word(dotnet, next -= WORD) + shape->base_size);
    }
}

void shape_examine(struct dotnet_heap *state, struct shape *shape, uint64_t object)
{
    struct dotnet *dotnet = &state->dotnet;
    const struct dotnet_type *type = shape->type;
    shape->named = heap_type_named(state->heap, type->name, assembly_at(dotnet, type->data.module)->is_library);
    if (type->data.has_references && shape->item_size) {
        struct dac_object array;
        DAC_ASK(dotnet->dac, DAC_OBJECT, {object}, DAC_OUT(&array));
        find_item_references(state, shape, array.item_kind == FIELD_STRUCT ? type_at(dotnet, array.item_type) : NULL);
    } else if (type->data.has_references) {
        find_field_references(state, shape);
    }
}

static struct heap_field describe_field(struct dotnet_heap *state, const struct field *field)
{
    static const struct {
        uint8_t size, kind;
    } kinds[FIELD_KINDS] = {
        [FIELD_BOOLEAN] = {1, HEAP_BOOLEAN},
        {2, HEAP_UNSIGNED},
        {1, HEAP_SIGNED},
        {1, HEAP_UNSIGNED},
        {2, HEAP_SIGNED},
        {2, HEAP_UNSIGNED},
        {4, HEAP_SIGNED},
        {4, HEAP_UNSIGNED},
        {8, HEAP_SIGNED},
        {8, HEAP_UNSIGNED},
        {4, HEAP_FLOAT},
        {8, HEAP_FLOAT},
        [FIELD_NATIVE_INT] = {WORD, HEAP_SIGNED},
        [FIELD_NATIVE_UNSIGNED] = {WORD, HEAP_UNSIGNED},
    };
    const struct dotnet_type *type = type_at(&state->dotnet, field->type);
    struct heap_field described = {field->name, type ? type->name : NULL, OBJECT_FIELDS + field->offset, WORD,
                                   HEAP_POINTER};
    if (field->kind < FIELD_KINDS && kinds[field->kind].size) {
        described.size = kinds[field->kind].size;
        described.kind = kinds[field->kind].kind;
    } else if (field->kind == FIELD_STRUCT) {
        described.size = UINT32_MAX;
        described.kind = HEAP_BYTES;
    }
    return described;
}

/* The DAC does not tell the size of a struct, so one reaches up to the next field. */
static void bound_structs(struct heap_layout *layout, int64_t end)
{
    VECTOR_EACH(field, &layout->fields) {
        if (field->size != UINT32_MAX)
            continue;
        field->size = field->offset < end ? end - field->offset : 0;
        VECTOR_EACH(other, &layout->fields)
            if (other->offset > field->offset)
                field->size = smaller(field->size, other->offset - field->offset);
    }
}

void shape_describe(struct dotnet_heap *state, const struct shape *shape, struct heap_layout *out)
{
    enum { MOST_FIELDS = 4096 };
    struct arena *arena = &state->heap->arena;
    *out = (struct heap_layout){.size = shape->base_size, .item_size = shape->item_size};
    VECTOR_PUSH(arena, &out->fields,
                (struct heap_field){"lock and hash", NULL, -OBJECT_HEADER_BYTES, WORD, HEAP_BYTES, true});
    VECTOR_PUSH(arena, &out->fields, (struct heap_field){"method table", NULL, 0, WORD, HEAP_POINTER, true});
    if (shape->item_size && shape->address != state->known.string)
        VECTOR_PUSH(arena, &out->fields,
                    (struct heap_field){"Length", "System.Int32", ARRAY_LENGTH, sizeof(uint32_t), HEAP_SIGNED});
    unsigned depth = 0;
    for (struct dotnet_type *type = shape->type; type; type = type_parent(&state->dotnet, type, &depth)) {
        const struct fields *fields = type_fields(&state->dotnet, type);
        VECTOR_EACH(field, fields)
            if (!field->is_static && out->fields.count < MOST_FIELDS)
                VECTOR_PUSH(arena, &out->fields, describe_field(state, field));
    }
    bound_structs(out, shape->base_size - OBJECT_HEADER_BYTES);
}
