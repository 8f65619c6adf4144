/* An object as JSON, by its type. */
#include "output/text/typed.h"

#include "base/cursor.h"

static void add_number(struct json *json, const char *key, const struct member *item, const uint8_t *bytes)
{
    const struct type *type = type_resolve(item->type);
    unsigned count = item->bit_width ?: 8 * type->size;
    uint64_t number = bits_read(bytes, item->bit_offset, count, type->is_signed);
    if (type->kind == TYPE_POINTER || (!type->is_signed && number > INT64_MAX))
        json_address(json, key, number);
    else
        json_integer(json, key, (int64_t)number);
}

static void add_value(struct json *json, const char *key, const struct member *item, const uint8_t *bytes);

static void add_members(struct json *json, const struct member *record, const uint8_t *bytes)
{
    VECTOR_EACH(member, type_members(record->type)) {
        struct member item = *member;
        item.bit_offset += record->bit_offset;
        if (item.name[0])
            add_value(json, item.name, &item, bytes);
        else if (type_is_record(item.type))
            add_members(json, &item, bytes);
    }
}

static void add_value(struct json *json, const char *key, const struct member *item, const uint8_t *bytes)
{
    const struct type *type = type_resolve(item->type);
    SCOPED(arena_free) struct arena arena = {0};
    if (type_is_record(type)) {
        json_open_object(json, key);
        add_members(json, item, bytes);
        json_close_object(json);
    } else if (type->kind == TYPE_ARRAY && string_equals(type_resolve(type->target)->name, "char")) {
        json_string(json, key, arena_copy(&arena, bytes + item->bit_offset / 8, type->count));
    } else if (type->kind == TYPE_ARRAY) {
        json_open_array(json, key);
        for (uint64_t index = 0; index < type->count; index++)
            add_value(json, NULL,
                      &(struct member){"", type->target, item->bit_offset + 8 * index * type_size(type->target)},
                      bytes);
        json_close_array(json);
    } else if (type->size - 1 < sizeof(uint64_t)) {
        add_number(json, key, item, bytes);
    } else {
        struct member raw = {"", type_array_of(&arena, &type_unsigned_char, type->size), item->bit_offset};
        add_value(json, key, &raw, bytes);
    }
}

void render_object_json(struct json *json, const char *key, const struct type *type, const uint8_t *bytes)
{
    add_value(json, key, &(struct member){"", type}, bytes);
}
