/* The kernel's BTF, as D types. Nothing is read until a type is asked for, and a struct's members only when they are.
 */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "lang/type.h"

struct kernel_image;

struct btf_types {
    struct arena *arena;
    struct kernel_image *kernel;
    struct table by_id, by_name, loaders;
    struct table struct_ids; /* of the kernel's own, up to the id `last_passed` */
    uint32_t last_passed;
};

/* `kind` is TYPE_TYPEDEF or that of a tag. Without a module, a tag is looked for in all of them. NULL if there is none.
 */
MUST_CHECK struct error *btf_types_find(struct btf_types *types, const char *module, enum type_kind kind,
                                        const char *name, const struct type **out);
/* The type of a function or a variable, or NULL where BTF does not have it. */
const struct type *btf_types_of_symbol(struct btf_types *types, const char *module, const char *name);
/* Where a member lies in one of the kernel's own structs, in bytes. */
MUST_CHECK struct error *btf_types_offset(struct btf_types *types, const char *structure, const char *name,
                                          uint64_t *out);
