/* The types that a process has loaded, and their fields. An object starts with the address of its type's record, the
 * method table. */
#pragma once

#include "managed/dotnet/assemblies.h"

/* As ECMA-335 numbers them. */
enum field_kind {
    FIELD_BOOLEAN = 2,
    FIELD_STRUCT = 17,
    FIELD_REFERENCE,
    FIELD_NATIVE_INT = 24,
    FIELD_NATIVE_UNSIGNED,
    FIELD_KINDS,
};

struct field {
    const char *name;
    uint32_t kind;
    uint32_t offset; /* from the first field; or, if it is static, in its block */
    uint64_t type;   /* or 0 */
    bool is_static, is_thread_static;
};

struct fields {
    VECTOR_OF(struct field);
};

struct dotnet_type {
    uint64_t address;
    const char *name;
    struct dac_type data;
    bool has_read_fields;
    struct fields fields;
};

/* These two give NULL for what is no type. */
struct dotnet_type *type_at(struct dotnet *dotnet, uint64_t address);
struct dotnet_type *type_of_object(struct dotnet *dotnet, uint64_t object);
/* The address of the type in a row of an assembly's table, or 0 if that has not been loaded. */
uint64_t type_in_row(struct dotnet *dotnet, const struct assembly *assembly, uint32_t row);
/* Those that it declares itself. */
const struct fields *type_fields(struct dotnet *dotnet, struct dotnet_type *type);
/* Follows at most a few dozen, and counts them in `*depth`. */
struct dotnet_type *type_parent(struct dotnet *dotnet, const struct dotnet_type *type, unsigned *depth);

/* The class with this name that the object is of, or that its class derives from; or NULL. */
struct dotnet_type *object_class_named(struct dotnet *dotnet, uint64_t object, const char *name);
/* A field that the class declares, of an object of that class; or 0. */
uint64_t object_field(struct dotnet *dotnet, struct dotnet_type *class, uint64_t object, const char *name, size_t size);
