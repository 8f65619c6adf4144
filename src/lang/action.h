/* What a program records, described for those who read it back: actions, aggregations and their fields. */
#pragma once

#include "lang/type.h"

struct format;

/* How a field lies in a record or a key. Every field is padded with zeroes to a multiple of 8 bytes. */
enum field_kind {
    FIELD_INTEGER,      /* one word, extended as its type says; pointers too */
    FIELD_STRING,       /* characters and a NUL; `size` is the most that there can be, with the NUL */
    FIELD_BYTES,        /* `size` bytes: a struct, an array, a float, or the memory of tracemem() and print() */
    FIELD_STACK,        /* a word that counts the frames, then a word for each */
    FIELD_USER_STACK,   /* a word with the process id, then as FIELD_STACK; see probe/stacks.h */
    FIELD_SYMBOL,       /* func() and sym(): an address */
    FIELD_MODULE,       /* mod(): an address */
    FIELD_USER_SYMBOL,  /* ufunc() and usym(): a process id, an address and its place */
    FIELD_USER_MODULE,  /* umod(): the same */
    FIELD_USER_ADDRESS, /* uaddr(): the same */
};

struct field {
    enum field_kind kind;
    const struct type *type;
    uint32_t size;
};

static inline bool field_is_stack(const struct field *field)
{
    return field->kind == FIELD_STACK || field->kind == FIELD_USER_STACK;
}

struct fields {
    VECTOR_OF(struct field);
};

enum aggregating_function {
    AGGREGATE_COUNT,
    AGGREGATE_SUM,
    AGGREGATE_AVG,
    AGGREGATE_MIN,
    AGGREGATE_MAX,
    AGGREGATE_STDDEV,
    AGGREGATE_QUANTIZE,
    AGGREGATE_LQUANTIZE,
    AGGREGATE_LLQUANTIZE,
};

const char *aggregating_function_name(enum aggregating_function function);

struct aggregation {
    uint32_t index;   /* in order of first appearance, which is the order of printing */
    const char *name; /* with its @ */
    enum aggregating_function function;
    struct fields keys;
    int64_t parameters[4];    /* lquantize: from, to, step; llquantize: factor, low and high magnitude, steps */
    struct strings key_names; /* identifiers, from the keys' expressions or from a pragma; they may repeat */
    bool sums_values;         /* a histogram that is never given an increment */
    bool subtracts;           /* a sum that the script negates a value for */
};

struct aggregations {
    VECTOR_OF(struct aggregation *);
};

/* With the fields that each records. */
enum action_kind {
    ACTION_TRACE,       /* one of any kind: stack(), usym() and their kin, used as statements, are this too */
    ACTION_TRACEMEM,    /* bytes; then, if the script gave it, an integer that says how many of them to show */
    ACTION_PRINT,       /* an integer, the address; then bytes, whose type is what to print and may be larger */
    ACTION_PRINTF,      /* one for each argument after the format, `*` widths included */
    ACTION_SYSTEM,      /* as printf */
    ACTION_FREOPEN,     /* as printf */
    ACTION_FTRUNCATE,   /* none */
    ACTION_PRINTA,      /* none; `format` may be NULL */
    ACTION_CLEAR,       /* none */
    ACTION_TRUNC,       /* none, or an integer */
    ACTION_NORMALIZE,   /* an integer */
    ACTION_DENORMALIZE, /* none */
    ACTION_SETOPT,      /* one string, or two */
    ACTION_EXIT,        /* none: the status does not travel in a record, which could be dropped */
    ACTION_DUMP,        /* an integer, the process id; then, if the script gave it, a string, the path */
};

struct action {
    uint32_t index;
    enum action_kind kind;
    struct fields fields;
    const struct format *format;
    struct aggregations aggregations;
};

struct actions {
    VECTOR_OF(struct action *);
};
