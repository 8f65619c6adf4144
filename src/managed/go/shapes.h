/* A type of Go's, as the heap's reader needs it: where its pointers are, and what they lead to. It comes from DWARF if
 * it can, and otherwise from the runtime's descriptor. */
#pragma once

#include "image/dwarf/units.h"
#include "managed/go/runtime.h"
#include "managed/heap.h"

/* What a pointer is part of. Some need a second word, its companion. */
enum go_pointer_kind {
    GO_UNTYPED,
    GO_TO_ONE,
    GO_TO_MANY,  /* of a number that is not kept beside it */
    GO_OF_SLICE, /* the capacity */
    GO_OF_STRING,
    GO_OF_INTERFACE, /* the type, or the table of methods */
    GO_OF_CHANNEL,   /* the type of its items */
    GO_OF_DIRECTORY, /* of a map: its length; with 0 it leads to one group, and not to tables */
};

struct go_pointer {
    uint64_t offset;
    uint64_t count, stride; /* in an array */
    enum go_pointer_kind kind;
    int32_t companion; /* its distance */
    heap_label_t label;
    struct go_shape *target, *group;
};

struct go_member {
    const char *name;
    uint64_t offset;
    struct go_shape *shape;
};

struct go_shape {
    const char *name;
    uint64_t size;
    enum go_kind kind;
    uint32_t number;
    bool is_repeated; /* it is one item of an array that fills its object */
    bool is_of_map;   /* a part of one */
    bool has_die;
    Dwarf_Die die;
    uint64_t descriptor; /* its address in the file, if there is no DIE */

    /* Set by go_shapes_read(). */
    bool is_read;
    struct go_shape *element;
    struct {
        VECTOR_OF(struct go_member);
    } members;

    /* Set by go_shape_complete(). */
    bool is_complete;
    bool is_loose;  /* it may have pointers that are not listed */
    uint32_t depth; /* of its first field's first field, and so on */
    struct {
        VECTOR_OF(struct go_pointer);
    } pointers;

    struct go_shape *array;
    const struct heap_type *shown, *shown_packed;
};

struct go_variable {
    const char *name;
    uint64_t address; /* in the process */
    struct go_shape *shape;
};

struct go_shapes {
    struct managed_heap *heap;
    const struct go_runtime *runtime;
    struct {
        VECTOR_OF(struct go_shape *);
    } all;
    struct {
        VECTOR_OF(struct go_variable);
    } globals;
    struct table by_die, by_word, by_closure;
    struct table type_dies, function_dies; /* by their addresses in the file */
    struct go_shape *string_bytes;
};

/* Reads the DWARF, if there is any. */
void go_shapes_begin(struct managed_heap *heap, const struct go_runtime *runtime, struct go_shapes *out);
/* Only the first few members are set. */
struct go_shape *go_shapes_add(struct go_shapes *shapes, struct go_shape shape);
/* Of an entry that has a type, such as a variable; or NULL. */
struct go_shape *go_shapes_type_of(struct go_shapes *shapes, Dwarf_Die *entry);
/* Of the first word of an interface, or of the address of a descriptor; or NULL. */
struct go_shape *go_shapes_of_word(struct go_shapes *shapes, uint64_t word);
/* Of an object whose first word is this, if that is the address of a function; or NULL. */
struct go_shape *go_shapes_of_closure(struct go_shapes *shapes, uint64_t word);
/* Sets its element and its members. */
void go_shapes_read(struct go_shapes *shapes, struct go_shape *shape);
