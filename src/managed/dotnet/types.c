#include "managed/dotnet/types.h"

#include "base/text.h"

enum { MOST_ANCESTORS = 64, MOST_TYPES = 1 << 20 };

struct dotnet_type *type_at(struct dotnet *dotnet, uint64_t address)
{
    struct dotnet_type *type = table_find(&dotnet->types, &address, sizeof address);
    if (type || !address || dotnet->types.count >= MOST_TYPES)
        return type && type->name ? type : NULL;
    type = *table_slot(&dotnet->types, dotnet->arena, &address, sizeof address) =
        ARENA_NEW(dotnet->arena, struct dotnet_type);
    type->address = address;
    if (!DAC_ASK(dotnet->dac, DAC_TYPE, {address}, DAC_OUT(&type->data)))
        return NULL;
    char *name = dotnet_ask_name(dotnet, DAC_TYPE_NAME, address, dotnet->arena);
    type->name = name ? dotnet_tidy_name(name) : "[unknown]";
    return type;
}

/* The collector marks an object in the lowest bits of that word. */
struct dotnet_type *type_of_object(struct dotnet *dotnet, uint64_t object)
{
    return type_at(dotnet, dotnet_word(dotnet, object) & ~UINT64_C(7));
}

uint64_t type_in_row(struct dotnet *dotnet, const struct assembly *assembly, uint32_t row)
{
    return dotnet_word(dotnet, assembly->module.types_by_row + row * sizeof(uint64_t)) & ~UINT64_C(7);
}

struct dotnet_type *type_parent(struct dotnet *dotnet, const struct dotnet_type *type, unsigned *depth)
{
    return ++*depth < MOST_ANCESTORS ? type_at(dotnet, type->data.parent) : NULL;
}

/* The compiler names the field of a property <Name>k__BackingField. */
static const char *field_name(struct dotnet *dotnet, const struct assembly *assembly, uint32_t token)
{
    const char *name =
        metadata_field_name(snapshot_reader(dotnet->snapshot), &assembly->metadata, token, dotnet->arena);
    if (name && *name == '<' && string_ends_with(name, ">k__BackingField"))
        return arena_copy(dotnet->arena, name + 1, strrchr(name, '>') - name - 1);
    return name ?: arena_format(dotnet->arena, "field%u", token_row(token));
}

const struct fields *type_fields(struct dotnet *dotnet, struct dotnet_type *type)
{
    if (type->has_read_fields)
        return &type->fields;
    type->has_read_fields = true;
    struct dac_fields own;
    struct dac_fields inherited = {0};
    DAC_ASK(dotnet->dac, DAC_FIELDS_OF_TYPE, {type->address}, DAC_OUT(&own));
    if (type->data.parent && own.instance_count)
        DAC_ASK(dotnet->dac, DAC_FIELDS_OF_TYPE, {type->data.parent}, DAC_OUT(&inherited));
    int count = own.instance_count - inherited.instance_count + own.static_count;
    const struct assembly *assembly = count > 0 ? assembly_at(dotnet, type->data.module) : NULL;
    struct dac_field field = {.next = own.first};
    while (count-- > 0 && DAC_ASK(dotnet->dac, DAC_FIELD, {field.next}, DAC_OUT(&field)))
        VECTOR_PUSH(dotnet->arena, &type->fields,
                    (struct field){field_name(dotnet, assembly, field.token), field.kind, field.offset, field.type,
                                   field.is_static, field.is_thread_static});
    return &type->fields;
}

struct dotnet_type *object_class_named(struct dotnet *dotnet, uint64_t object, const char *name)
{
    unsigned depth = 0;
    struct dotnet_type *type = type_of_object(dotnet, object);
    while (type && !string_equals(type->name, name))
        type = type_parent(dotnet, type, &depth);
    return type;
}

uint64_t object_field(struct dotnet *dotnet, struct dotnet_type *class, uint64_t object, const char *name, size_t size)
{
    const struct fields *fields = type_fields(dotnet, class);
    VECTOR_EACH(field, fields)
        if (!field->is_static && string_equals(field->name, name))
            return snapshot_integer(dotnet->snapshot, object + OBJECT_FIELDS + field->offset, size);
    return 0;
}
