#include "image/kernel/btf_check.h"

#include <bpf/btf.h>
#include <stdlib.h>

enum { DEEPEST = 64, LONGEST_NAME = 4096 };

struct shape {
    uint32_t size;
    uint32_t parts; /* how many values an object has, nested ones included; 0 until it is measured */
    uint32_t depth;
};

struct check {
    const struct btf *btf;
    struct shape *shapes; /* by id */
};

static bool is_name(const struct btf *btf, uint32_t offset)
{
    const char *name = btf__name_by_offset(btf, offset);
    size_t length = 0;
    while (name && length < LONGEST_NAME && name[length] >= ' ' && name[length] <= '~')
        length++;
    return name && !name[length];
}

static bool refers_on(const struct btf_type *type)
{
    return btf_is_ptr(type) || btf_is_typedef(type) || btf_is_mod(type) || btf_is_var(type) || btf_is_func(type) ||
           btf_is_func_proto(type);
}

/* Whether what it is derived from comes to an end: in a number, a struct or void. */
static bool has_root(const struct btf *btf, uint32_t id)
{
    for (unsigned depth = 0; depth < DEEPEST; depth++) {
        const struct btf_type *type = btf__type_by_id(btf, id);
        if (!type || !(refers_on(type) || btf_is_array(type)))
            return type && !btf_is_datasec(type) && !btf_is_decl_tag(type);
        id = btf_is_array(type) ? btf_array(type)->type : type->type;
    }
    return false;
}

/* Unions within unions could have any number of parts in one byte. */
static bool has_few_parts(uint64_t parts, uint64_t size)
{
    return size <= UINT32_MAX && parts <= smaller(UINT32_MAX, 65536 + 512 * size);
}

static const struct shape *measure(struct check *check, uint32_t id, unsigned depth);

/* Only an integer of at most 64 bits can be a bit-field. */
static bool can_have_bits(const struct btf *btf, uint32_t id, const struct shape *shape, uint64_t bits)
{
    const struct btf_type *type = btf__type_by_id(btf, btf__resolve_type(btf, id));
    return type && (btf_is_int(type) || btf_is_any_enum(type)) && bits <= smaller(64, 8 * (uint64_t)shape->size);
}

static bool measure_record(struct check *check, const struct btf_type *record, unsigned depth, struct shape *out)
{
    uint64_t parts = 1;
    for (unsigned index = 0; index < btf_vlen(record); index++) {
        const struct btf_member *member = &btf_members(record)[index];
        const struct shape *shape = measure(check, member->type, depth + 1);
        uint64_t bits = btf_member_bitfield_size(record, index);
        uint64_t start = btf_member_bit_offset(record, index);
        if (!shape || !is_name(check->btf, member->name_off) ||
            (bits ? !can_have_bits(check->btf, member->type, shape, bits) : start % 8) ||
            start + (bits ?: 8 * (uint64_t)shape->size) > 8 * (uint64_t)record->size)
            return false;
        parts += shape->parts;
        out->depth = larger(out->depth, shape->depth + 1);
    }
    out->size = record->size;
    out->parts = parts;
    return has_few_parts(parts, record->size);
}

/* A typedef is as an array of one. */
static bool measure_repeated(struct check *check, uint32_t id, uint64_t count, unsigned depth, struct shape *out)
{
    const struct shape *element = measure(check, id, depth + 1);
    if (!element)
        return false;
    *out = (struct shape){count * element->size, count * element->parts + 1, element->depth + 1};
    return has_few_parts(count * element->parts + 1, count * element->size);
}

static bool measure_type(struct check *check, const struct btf_type *type, unsigned depth, struct shape *out)
{
    if (btf_is_composite(type))
        return measure_record(check, type, depth, out);
    if (btf_is_array(type))
        return measure_repeated(check, btf_array(type)->type, btf_array(type)->nelems, depth, out);
    if (btf_is_typedef(type) || btf_is_mod(type) || btf_is_var(type) || btf_is_func(type))
        return measure_repeated(check, type->type, 1, depth, out);
    if (!btf_is_int(type) && !btf_is_any_enum(type) && !btf_is_float(type)) {
        out->size = btf_is_ptr(type) ? sizeof(void *) : 0;
        return true;
    }
    out->size = type->size;
    if (btf_is_int(type) && btf_int_encoding(type) & BTF_INT_BOOL)
        return type->size == 1;
    return __builtin_popcount(type->size) == 1 && type->size <= (btf_is_any_enum(type) ? 8 : 16) &&
           (!btf_is_float(type) || type->size >= sizeof(float));
}

/* NULL if the type is not sound. */
static const struct shape *measure(struct check *check, uint32_t id, unsigned depth)
{
    if (depth > DEEPEST || id >= btf__type_cnt(check->btf))
        return NULL;
    struct shape shape = {.parts = 1};
    if (check->shapes[id].parts)
        return &check->shapes[id];
    if (!has_root(check->btf, id) || !measure_type(check, btf__type_by_id(check->btf, id), depth, &shape) ||
        shape.depth > DEEPEST)
        return NULL;
    check->shapes[id] = shape;
    return &check->shapes[id];
}

static bool is_sound(struct check *check, uint32_t id)
{
    const struct btf *btf = check->btf;
    const struct btf_type *type = btf__type_by_id(btf, id);
    if (btf_is_datasec(type) || btf_is_decl_tag(type))
        return true; /* nothing refers to these, and nothing reads them */
    for (unsigned index = 0; index < btf_vlen(type); index++)
        if ((btf_is_enum(type) && !is_name(btf, btf_enum(type)[index].name_off)) ||
            (btf_is_enum64(type) && !is_name(btf, btf_enum64(type)[index].name_off)) ||
            (btf_is_func_proto(type) && !has_root(btf, btf_params(type)[index].type)))
            return false;
    if (btf_is_func(type) && !(has_root(btf, id) && btf_is_func_proto(btf__type_by_id(btf, type->type))))
        return false;
    return is_name(btf, type->name_off) && measure(check, id, 0);
}

struct error *btf_check(const struct btf *btf)
{
    const struct btf *base = btf__base_btf(btf);
    if (btf__endianness(btf) != BTF_LITTLE_ENDIAN)
        return error_new("the BTF is of another byte order");
    if ((uintptr_t)btf__type_by_id(btf, btf__type_cnt(btf) - 1) % sizeof(uint32_t))
        return error_new("the types of the BTF are not aligned");
    SCOPED(memory_release) struct shape *shapes = memory_allocate(btf__type_cnt(btf), sizeof *shapes);
    struct check check = {btf, shapes};
    for (uint32_t id = base ? btf__type_cnt(base) : 1; id < btf__type_cnt(btf); id++)
        if (!is_sound(&check, id))
            return error_new("type %u of the BTF is damaged", id);
    return NULL;
}
