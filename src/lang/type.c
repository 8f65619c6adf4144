#include "lang/type.h"

#include "base/text.h"

#define INTEGER(spelling, bytes, signedness)                                                                           \
    {                                                                                                                  \
        .kind = TYPE_INTEGER, .name = (spelling), .size = (bytes), .is_signed = (signedness)                           \
    }

const struct type type_void = {.kind = TYPE_VOID, .name = "void", .is_incomplete = true};
const struct type type_char = INTEGER("char", 1, true);
const struct type type_signed_char = INTEGER("signed char", 1, true);
const struct type type_unsigned_char = INTEGER("unsigned char", 1, false);
const struct type type_short = INTEGER("short", 2, true);
const struct type type_unsigned_short = INTEGER("unsigned short", 2, false);
const struct type type_int = INTEGER("int", 4, true);
const struct type type_unsigned_int = INTEGER("unsigned int", 4, false);
const struct type type_long = INTEGER("long", 8, true);
const struct type type_unsigned_long = INTEGER("unsigned long", 8, false);
const struct type type_long_long = INTEGER("long long", 8, true);
const struct type type_unsigned_long_long = INTEGER("unsigned long long", 8, false);
const struct type type_bool = INTEGER("_Bool", 1, false);
const struct type type_wide_int = INTEGER("int", 8, true);
const struct type type_float = {.kind = TYPE_FLOAT, .name = "float", .size = 4};
const struct type type_double = {.kind = TYPE_FLOAT, .name = "double", .size = 8};
const struct type type_long_double = {.kind = TYPE_FLOAT, .name = "long double", .size = 16};
const struct type type_void_pointer = {.kind = TYPE_POINTER, .name = "", .size = 8, .target = &type_void};
const struct type type_char_pointer = {.kind = TYPE_POINTER, .name = "", .size = 8, .target = &type_char};
const struct type type_stack = {.kind = TYPE_STACK, .name = "stack"};
const struct type type_symbol = {.kind = TYPE_SYMBOL, .name = "symbol"};

const struct type *type_pointer_to(struct arena *arena, const struct type *target)
{
    struct type *type = ARENA_NEW(arena, struct type);
    *type = (struct type){.kind = TYPE_POINTER, .name = "", .size = 8, .target = target};
    return type;
}

const struct type *type_array_of(struct arena *arena, const struct type *element, uint64_t count)
{
    struct type *type = ARENA_NEW(arena, struct type);
    *type = (struct type){
        .kind = TYPE_ARRAY, .name = "", .size = count * type_size(element), .target = element, .count = count};
    return type;
}

const struct type *type_resolve(const struct type *type)
{
    while (type->kind == TYPE_TYPEDEF)
        type = type->target;
    return type;
}

enum type_kind type_kind(const struct type *type)
{
    return type_resolve(type)->kind;
}

uint64_t type_size(const struct type *type)
{
    return type_resolve(type)->size;
}

uint64_t type_alignment(const struct type *type)
{
    while (!type->alignment && (type->kind == TYPE_TYPEDEF || type->kind == TYPE_ARRAY))
        type = type->target;
    if (type->alignment)
        return type->alignment;
    if (type->kind == TYPE_STRING)
        return 1;
    if (!type_is_record(type))
        return larger(type->size, 1);
    uint64_t alignment = 1;
    VECTOR_EACH(member, type_members(type))
        alignment = larger(alignment, type_alignment(member->type));
    return alignment;
}

bool type_is_integer(const struct type *type)
{
    return type_kind(type) == TYPE_INTEGER || type_kind(type) == TYPE_ENUM;
}

bool type_is_signed(const struct type *type)
{
    return type_resolve(type)->is_signed;
}

bool type_is_pointer(const struct type *type)
{
    return type_kind(type) == TYPE_POINTER || type_kind(type) == TYPE_ARRAY;
}

bool type_is_scalar(const struct type *type)
{
    return type_is_integer(type) || type_kind(type) == TYPE_POINTER;
}

bool type_is_record(const struct type *type)
{
    return type_kind(type) == TYPE_STRUCT || type_kind(type) == TYPE_UNION;
}

bool type_is_text(const struct type *type)
{
    type = type_resolve(type);
    return type->kind == TYPE_STRING ||
           (type_is_pointer(type) && type_kind(type->target) == TYPE_INTEGER && type_size(type->target) == 1);
}

bool type_is_byte_slice(const struct type *type)
{
    return type_resolve(type)->sequence && type_size(type_resolve(type_members(type)->items->type)->target) == 1;
}

bool type_is_complete(const struct type *type)
{
    return !type_resolve(type)->is_incomplete;
}

bool type_equals(const struct type *first, const struct type *second)
{
    first = type_resolve(first);
    second = type_resolve(second);
    if (first == second)
        return true;
    if (first->kind != second->kind)
        return false;
    switch (first->kind) {
    case TYPE_ARRAY:
        return first->count == second->count && type_equals(first->target, second->target);
    case TYPE_POINTER:
    case TYPE_FUNCTION:
        return type_equals(first->target, second->target);
    case TYPE_STRUCT:
    case TYPE_UNION:
    case TYPE_ENUM:
        return first->name[0] && string_equals(first->name, second->name) &&
               (first->size == second->size || first->is_incomplete || second->is_incomplete);
    default:
        return first->kind == TYPE_STRING || (first->size == second->size && first->is_signed == second->is_signed);
    }
}

const struct members *type_members(const struct type *record)
{
    struct type *type = (struct type *)type_resolve(record);
    if (type->load_members) {
        type->load_members(type);
        type->load_members = NULL;
    }
    return &type->members;
}

bool type_find_member(const struct type *record, const char *name, struct member *out)
{
    VECTOR_EACH(member, type_members(record)) {
        if (string_equals(member->name, name)) {
            *out = *member;
            return true;
        }
        if (!member->name[0] && type_is_record(member->type) && type_find_member(member->type, name, out)) {
            out->bit_offset += member->bit_offset;
            return true;
        }
    }
    return false;
}

const struct type *type_promote(const struct type *integer)
{
    return type_size(integer) < type_int.size ? &type_int : integer;
}

const struct type *type_shown(const struct type *type)
{
    return type == &type_wide_int ? &type_int : type;
}

static const struct type *common_in_c(const struct type *first, const struct type *second)
{
    first = type_promote(first);
    second = type_promote(second);
    if (type_size(first) != type_size(second))
        return type_size(first) > type_size(second) ? first : second;
    return type_is_signed(first) && !type_is_signed(second) ? second : first;
}

const struct type *type_common(const struct type *first, const struct type *second)
{
    const struct type *common = common_in_c(type_shown(first), type_shown(second));
    bool is_wide = first == &type_wide_int || second == &type_wide_int;
    return is_wide && type_equals(common, &type_int) ? &type_wide_int : common;
}

uint64_t type_wrap(const struct type *scalar, uint64_t value)
{
    uint64_t size = type_size(scalar);
    if (type_resolve(scalar) == &type_bool)
        return value != 0;
    if (size == 0 || size >= sizeof value)
        return value;
    unsigned unused = 64 - 8 * size;
    return type_is_signed(scalar) ? (uint64_t)((int64_t)(value << unused) >> unused) : value << unused >> unused;
}

const char *type_name(struct arena *arena, const struct type *type)
{
    static const char *const keywords[] = {[TYPE_ENUM] = "enum", [TYPE_STRUCT] = "struct", [TYPE_UNION] = "union"};
    switch (type->kind) {
    case TYPE_POINTER: {
        if (type->target->kind == TYPE_FUNCTION)
            return arena_format(arena, "%s (*)()", type_name(arena, type->target->target));
        const char *target = type_name(arena, type->target);
        return arena_format(arena, "%s%s*", target, string_ends_with(target, "*") ? "" : " ");
    }
    case TYPE_ARRAY:
        return arena_format(arena, "%s [%llu]", type_name(arena, type->target), (unsigned long long)type->count);
    case TYPE_FUNCTION:
        return arena_format(arena, "%s ()", type_name(arena, type->target));
    case TYPE_ENUM:
    case TYPE_STRUCT:
    case TYPE_UNION:
        return arena_format(arena, "%s%s%s", keywords[type->kind], type->name[0] ? " " : "", type->name);
    default:
        return type->name;
    }
}
