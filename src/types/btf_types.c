#include "types/btf_types.h"

#include "base/text.h"
#include "image/kernel/kernel_image.h"

#include <bpf/btf.h>

/* One module's types, or the kernel's own. */
struct loader {
    struct btf_types *types;
    const struct btf *btf;
};

static const struct type *import(struct loader *loader, uint32_t id);

static struct loader *loader_for(struct btf_types *types, const struct btf *btf)
{
    struct loader **loader = (struct loader **)table_slot(&types->loaders, types->arena, &btf, sizeof(void *));
    if (!*loader) {
        *loader = ARENA_NEW(types->arena, struct loader);
        **loader = (struct loader){types, btf};
    }
    return *loader;
}

static void load_members(struct type *type)
{
    struct loader *loader = type->loader;
    const struct btf_type *record = btf__type_by_id(loader->btf, type->foreign_id);
    for (unsigned index = 0; index < btf_vlen(record); index++) {
        const struct btf_member *member = &btf_members(record)[index];
        VECTOR_PUSH(loader->types->arena, &type->members,
                    (struct member){.name = btf__name_by_offset(loader->btf, member->name_off),
                                    .type = import(loader, member->type),
                                    .bit_offset = btf_member_bit_offset(record, index),
                                    .bit_width = btf_member_bitfield_size(record, index)});
    }
}

static void import_enumerators(struct loader *loader, const struct btf_type *source, struct type *type)
{
    type->is_signed = btf_kflag(source) || source->size == sizeof(int);
    for (unsigned index = 0; index < btf_vlen(source); index++) {
        bool is_wide = btf_is_enum64(source);
        uint32_t name = is_wide ? btf_enum64(source)[index].name_off : btf_enum(source)[index].name_off;
        int64_t value = is_wide ? (int64_t)btf_enum64_value(&btf_enum64(source)[index]) : btf_enum(source)[index].val;
        VECTOR_PUSH(loader->types->arena, &type->enumerators,
                    (struct enumerator){btf__name_by_offset(loader->btf, name), value});
    }
}

static void fill(struct loader *loader, const struct btf_type *source, struct type *type)
{
    switch (btf_kind(source)) {
    case BTF_KIND_INT:
        type->kind = TYPE_INTEGER;
        type->is_signed = btf_int_encoding(source) & BTF_INT_SIGNED;
        break;
    case BTF_KIND_FLOAT:
        type->kind = TYPE_FLOAT;
        break;
    case BTF_KIND_ENUM:
    case BTF_KIND_ENUM64:
        type->kind = TYPE_ENUM;
        import_enumerators(loader, source, type);
        break;
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION:
        type->kind = btf_is_union(source) ? TYPE_UNION : TYPE_STRUCT;
        type->load_members = load_members;
        break;
    case BTF_KIND_FWD:
        *type = (struct type){
            .kind = btf_kflag(source) ? TYPE_UNION : TYPE_STRUCT, .name = type->name, .is_incomplete = true};
        break;
    case BTF_KIND_ARRAY:
        *type =
            *type_array_of(loader->types->arena, import(loader, btf_array(source)->type), btf_array(source)->nelems);
        break;
    default:
        type->kind = btf_is_ptr(source) ? TYPE_POINTER : btf_is_typedef(source) ? TYPE_TYPEDEF : TYPE_FUNCTION;
        type->size = btf_is_ptr(source) ? sizeof(void *) : 0;
        type->target = import(loader, source->type);
    }
    type->is_foreign = true;
}

static const struct type *import(struct loader *loader, uint32_t id)
{
    const struct btf *base = btf__base_btf(loader->btf);
    if (base && id < btf__type_cnt(base))
        return import(loader_for(loader->types, base), id);
    const struct btf_type *source = btf__type_by_id(loader->btf, id);
    if (id == 0 || !source)
        return &type_void;
    if (btf_is_mod(source) || btf_is_var(source) || btf_is_func(source))
        return import(loader, source->type);
    if (btf_is_int(source) && btf_int_encoding(source) & BTF_INT_BOOL)
        return &type_bool;

    struct btf_types *types = loader->types;
    const uintptr_t key[] = {(uintptr_t)loader, id};
    struct type *type = table_find(&types->by_id, key, sizeof key);
    if (!type) {
        type = ARENA_NEW(types->arena, struct type);
        *type = (struct type){.name = btf__name_by_offset(loader->btf, source->name_off),
                              .size = source->size,
                              .loader = loader,
                              .foreign_id = id};
        fill(loader, source, type);
        *table_slot(&types->by_id, types->arena, key, sizeof key) = type;
    }
    return type;
}

/* A module's own types are searched, and not again the kernel's that they include. */
static const struct type *find_in(struct btf_types *types, const struct btf *btf, unsigned kind, const char *name)
{
    const struct btf *base = btf__base_btf(btf);
    for (uint32_t id = base ? btf__type_cnt(base) : 1; id < btf__type_cnt(btf); id++) {
        const struct btf_type *source = btf__type_by_id(btf, id);
        bool is_kind = btf_kind(source) == kind || (kind == BTF_KIND_ENUM && btf_is_enum64(source));
        if (is_kind && string_equals(btf__name_by_offset(btf, source->name_off), name))
            return import(loader_for(types, btf), id);
    }
    return NULL;
}

/* The probe runtime asks for dozens of the kernel's own structs, so the search goes on from where the last one ended.
 */
static const struct type *find_kernel_struct(struct btf_types *types, const struct btf *btf, const char *name)
{
    uintptr_t id = (uintptr_t)table_get(&types->struct_ids, name);
    for (uint32_t count = btf__type_cnt(btf); !id && types->last_passed + 1 < count;) {
        const struct btf_type *source = btf__type_by_id(btf, ++types->last_passed);
        if (!btf_is_struct(source) || !source->name_off)
            continue;
        const char *its = btf__name_by_offset(btf, source->name_off);
        void **slot = table_slot(&types->struct_ids, types->arena, its, strlen(its));
        *slot = *slot ?: (void *)(uintptr_t)types->last_passed;
        id = string_equals(its, name) ? types->last_passed : 0;
    }
    return id ? import(loader_for(types, btf), id) : NULL;
}

static const struct type *find_in_modules(struct btf_types *types, unsigned kind, const char *name)
{
    const struct type *type = NULL;
    SCOPED(arena_free) struct arena arena = {0};
    struct strings modules = kernel_image_typed_modules(types->kernel, &arena);
    for (size_t index = 0; index < modules.count && !type; index++) {
        struct btf *btf = NULL;
        error_free(kernel_image_types(types->kernel, modules.items[index], &btf)); /* it may have gone just now */
        type = btf ? find_in(types, btf, kind, name) : NULL;
    }
    return type;
}

struct error *btf_types_find(struct btf_types *types, const char *module, enum type_kind kind, const char *name,
                             const struct type **out)
{
    static const unsigned kinds[] = {[TYPE_TYPEDEF] = BTF_KIND_TYPEDEF,
                                     [TYPE_STRUCT] = BTF_KIND_STRUCT,
                                     [TYPE_UNION] = BTF_KIND_UNION,
                                     [TYPE_ENUM] = BTF_KIND_ENUM};
    const char *key = arena_format(types->arena, "%d %s`%s", kind, module ? module : "", name);
    *out = table_get(&types->by_name, key);
    if (*out)
        return NULL;
    struct btf *btf = NULL;
    TRY(kernel_image_types(types->kernel, module, &btf));
    *out = kind == TYPE_STRUCT && !btf__base_btf(btf) ? find_kernel_struct(types, btf, name)
                                                      : find_in(types, btf, kinds[kind], name);
    if (!*out && btf__base_btf(btf))
        *out = find_in(types, btf__base_btf(btf), kinds[kind], name);
    if (!*out && !module && kind != TYPE_TYPEDEF)
        *out = find_in_modules(types, kinds[kind], name);
    table_put(&types->by_name, types->arena, key, *out);
    return NULL;
}

const struct type *btf_types_of_symbol(struct btf_types *types, const char *module, const char *name)
{
    struct btf *btf = NULL;
    error_free(kernel_image_types(types->kernel, module, &btf));
    const struct type *variable = btf ? find_in(types, btf, BTF_KIND_VAR, name) : NULL;
    return variable || !btf ? variable : find_in(types, btf, BTF_KIND_FUNC, name);
}

struct error *btf_types_offset(struct btf_types *types, const char *structure, const char *name, uint64_t *out)
{
    const struct type *type = NULL;
    struct member member;
    TRY(btf_types_find(types, "vmlinux", TYPE_STRUCT, structure, &type));
    if (!type || !type_find_member(type, name, &member))
        return error_new("this kernel's struct %s has no member %s", structure, name);
    *out = member.bit_offset / 8;
    return NULL;
}
