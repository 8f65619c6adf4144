/* The descriptions of types that Go keeps for its collector and for reflection. Stripping leaves them, with the names
 * and offsets of all fields, the runtime's own included. Their form is that of Go 1.18 and later. */
#pragma once

#include "image/code/code_range.h"
#include "image/elf/elf_image.h"

/* As package reflect numbers them. */
enum go_kind {
    GO_KIND_BOOL = 1,
    GO_KIND_INT = 2,
    GO_KIND_INT64 = 6,
    GO_KIND_UINT = 7,
    GO_KIND_UINTPTR = 12,
    GO_KIND_FLOAT32 = 13,
    GO_KIND_FLOAT64 = 14,
    GO_KIND_COMPLEX64 = 15,
    GO_KIND_COMPLEX128 = 16,
    GO_KIND_ARRAY = 17,
    GO_KIND_CHANNEL = 18,
    GO_KIND_FUNCTION = 19,
    GO_KIND_INTERFACE = 20,
    GO_KIND_MAP = 21,
    GO_KIND_POINTER = 22,
    GO_KIND_SLICE = 23,
    GO_KIND_STRING = 24,
    GO_KIND_STRUCT = 25,
    GO_KIND_UNSAFE_POINTER = 26,
};

struct go_type {
    uint64_t address;
    uint64_t size;
    enum go_kind kind;
};

/* Each of these is false if there is no such thing, or the file is damaged there. */

bool go_type_at(struct elf_image *image, uint64_t address, struct go_type *out);
/* The type at which a pointer points, or that of the items of an array or a slice. */
bool go_type_element(struct elf_image *image, const struct go_type *type, struct go_type *out);
bool go_type_field(struct elf_image *image, const struct go_type *structure, const char *name, uint64_t *offset,
                   struct go_type *out);

struct go_field {
    const char *name;
    uint64_t offset, type; /* the second is the address of a descriptor */
};

struct go_fields {
    VECTOR_OF(struct go_field);
};

struct go_fields go_type_fields(struct elf_image *image, const struct go_type *structure, struct arena *arena);
/* The parts of a struct that can hold pointers, field by field, as offsets. */
struct code_ranges go_type_pointer_ranges(struct elf_image *image, const struct go_type *structure,
                                          struct arena *arena);
/* Searches the file for a named struct with at least so many fields, of which the first is `first` and another `other`.
 */
bool go_type_find_struct(struct elf_image *image, size_t fewest_fields, const char *first, const char *other,
                         struct go_type *out);

/* Such as "main.Order"; or NULL. `names_base` is where the module's types start. */
const char *go_type_name(struct elf_image *image, uint64_t names_base, const struct go_type *type, struct arena *arena);
