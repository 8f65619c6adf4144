/* D's types. They are immutable once complete, and live as long as the program that names them. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>

enum type_kind {
    TYPE_VOID,
    TYPE_INTEGER,
    TYPE_FLOAT,
    TYPE_ENUM,
    TYPE_POINTER,
    TYPE_ARRAY,
    TYPE_STRUCT,
    TYPE_UNION,
    TYPE_FUNCTION,
    TYPE_TYPEDEF,
    TYPE_STRING,
    /* What stack(), sym() and their kin yield: they can be traced or be keys, and nothing else. */
    TYPE_STACK,
    TYPE_SYMBOL,
};

struct member {
    const char *name; /* "" if it has none */
    const struct type *type;
    uint64_t bit_offset;
    unsigned bit_width; /* 0 unless a bit-field */
};

struct members {
    VECTOR_OF(struct member);
};

struct enumerator {
    const char *name;
    int64_t value;
};

struct enumerators {
    VECTOR_OF(struct enumerator);
};

/* Of a struct that starts with a pointer and a length, as Go's strings and slices do. */
enum type_sequence { SEQUENCE_NONE, SEQUENCE_STRING, SEQUENCE_SLICE };

struct type {
    enum type_kind kind;
    const char *name;   /* of a basic type or a typedef, or a tag; "" if it has none */
    uint64_t size;      /* not of a typedef: see type_size() */
    uint64_t alignment; /* of one that a script has laid out or given an alignment; otherwise 0 */
    bool is_signed;
    bool is_incomplete;
    bool is_foreign;  /* the kernel's or a program's, not the script's */
    bool is_userland; /* a pointer into the traced process */
    enum type_sequence sequence;
    const struct type *target; /* of a pointer, an array, a typedef, or a function's result */
    uint64_t count;            /* of an array's elements; 0 if open */
    struct enumerators enumerators;

    /* Read these through type_members(). The kernel's types all lead to each other, so they are filled on demand. */
    struct members members;
    void (*load_members)(struct type *type);
    void *loader;
    uint32_t foreign_id;
};

extern const struct type type_void, type_char, type_signed_char, type_unsigned_char, type_short, type_unsigned_short,
    type_int, type_unsigned_int, type_long, type_unsigned_long, type_long_long, type_unsigned_long_long, type_bool,
    type_float, type_double, type_long_double, type_void_pointer, type_char_pointer, type_stack, type_symbol;

/* The type of an undeclared variable that is first given an int, and of a declared int that is given a time. DTrace
 * keeps 64 bits in them, and scripts rely on that: `start = 0` comes before `start = timestamp`. It acts as a 32-bit
 * int only in sizeof, in an operation with an unsigned int, and when it is recorded. */
extern const struct type type_wide_int;
/* int for that type, and any other type itself. */
const struct type *type_shown(const struct type *type);

const struct type *type_pointer_to(struct arena *arena, const struct type *target);
const struct type *type_array_of(struct arena *arena, const struct type *element, uint64_t count);

/* The type behind any typedefs. Every function below looks through them by itself. */
const struct type *type_resolve(const struct type *type);
enum type_kind type_kind(const struct type *type);
uint64_t type_size(const struct type *type);
uint64_t type_alignment(const struct type *type);

bool type_is_integer(const struct type *type); /* enums too */
bool type_is_signed(const struct type *type);
bool type_is_pointer(const struct type *type); /* arrays too */
bool type_is_scalar(const struct type *type);  /* an integer or a true pointer */
bool type_is_record(const struct type *type);  /* a struct or a union */
bool type_is_text(const struct type *type);    /* a string, or a pointer to or an array of characters */
bool type_is_byte_slice(const struct type *type);
bool type_is_complete(const struct type *type);

/* Whether the two are the same type under different names. */
bool type_equals(const struct type *first, const struct type *second);

const struct members *type_members(const struct type *record);
/* Looks inside unnamed members too. The offset in `out` is from the start of `record`. */
bool type_find_member(const struct type *record, const char *name, struct member *out);

/* C's integer promotion, and its usual arithmetic conversions. */
const struct type *type_promote(const struct type *integer);
const struct type *type_common(const struct type *first, const struct type *second);
/* `value` as a variable of this type would hold it, extended to 64 bits. */
uint64_t type_wrap(const struct type *scalar, uint64_t value);

/* As a cast would spell it: "struct file *", "char [16]". */
const char *type_name(struct arena *arena, const struct type *type);
