#include "providers/kernel/argument_types.h"

#include "base/text.h"

#include <bpf/btf.h>

struct kernel_module kernel_module_of(struct arena *arena, const char *name, const struct btf *btf)
{
    const struct btf *base = btf ? btf__base_btf(btf) : NULL;
    return (struct kernel_module){arena_string(arena, name), btf, base ? btf__type_cnt(base) : 1, arena};
}

/* Steps over qualifiers, and if asked over typedefs. */
static uint32_t strip(const struct btf *types, uint32_t id, bool typedefs)
{
    const struct btf_type *type = btf__type_by_id(types, id);
    return btf_is_mod(type) || (typedefs && btf_is_typedef(type)) ? strip(types, type->type, typedefs) : id;
}

/* A type as D spells it. One with no name, such as a function's, is "void". */
static const char *spell(const struct kernel_module *module, uint32_t id)
{
    id = strip(module->btf, id, false);
    const struct btf_type *type = btf__type_by_id(module->btf, id);
    const char *name = btf__name_by_offset(module->btf, type->name_off);
    if (btf_is_ptr(type)) {
        const char *target = spell(module, type->type);
        return arena_format(module->arena, "%s%s*", target, string_ends_with(target, "*") ? "" : " ");
    }
    if (!name[0] || btf_is_fwd(type))
        return btf_is_any_enum(type) ? "int" : "void";
    if (btf_is_int(type))
        return btf_int_encoding(type) & BTF_INT_BOOL ? "unsigned char" : name;

    const char *keyword = btf_is_struct(type)     ? "struct "
                          : btf_is_union(type)    ? "union "
                          : btf_is_any_enum(type) ? "enum "
                                                  : "";
    if (id >= module->first_type && !string_equals(module->name, "vmlinux"))
        return arena_format(module->arena, "%s%s`%s", keyword, module->name, name);
    return arena_format(module->arena, "%s%s", keyword, name);
}

const char *kernel_argument_type(const struct kernel_module *module, uint32_t id)
{
    const struct btf_type *type = btf__type_by_id(module->btf, strip(module->btf, id, true));
    return btf_is_ptr(type) || btf_is_int(type) || btf_is_any_enum(type) ? spell(module, id) : "uint64_t";
}
