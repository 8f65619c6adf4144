#include "tools/heap/stored_json.h"

#include <stdbool.h>

struct json_object *stored_member(struct stored_reader *reader, struct json_object *object, const char *key,
                                  enum json_type type)
{
    struct json_object *member = NULL;
    bool exists = json_object_object_get_ex(object, key, &member);
    if (exists && (json_object_is_type(member, type) || (!member && type == json_type_string)))
        return member;
    stored_fail(reader, key);
    return NULL;
}

const char *stored_string(struct stored_reader *reader, struct json_object *object, const char *key)
{
    struct json_object *member = stored_member(reader, object, key, json_type_string);
    return member ? arena_string(reader->arena, json_object_get_string(member)) : NULL;
}

struct strings stored_strings(struct stored_reader *reader, struct json_object *object, const char *key)
{
    struct strings strings = {0};
    struct json_object *array = stored_member(reader, object, key, json_type_array);
    for (size_t index = 0; array && index < json_object_array_length(array); index++)
        VECTOR_PUSH(reader->arena, &strings,
                    arena_string(reader->arena, json_object_get_string(json_object_array_get_idx(array, index)) ?: ""));
    return strings;
}

int64_t stored_amount(struct stored_reader *reader, struct json_object *object, const char *key)
{
    int64_t amount = json_object_get_int64(stored_member(reader, object, key, json_type_int));
    if (amount >= 0 && amount <= HEAP_LARGEST_AMOUNT)
        return amount;
    stored_fail(reader, key);
    return 0;
}
