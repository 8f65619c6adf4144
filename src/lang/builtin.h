/* D's subroutines and built-in variables. Each is one row, and one function in src/probe. */
#pragma once

#include "lang/type.h"

enum value_class {
    VALUE_NONE,
    VALUE_INT,
    VALUE_UNSIGNED,
    VALUE_UINT16,
    VALUE_INT64,
    VALUE_UINT64,
    VALUE_STRING,         /* as an argument, NULL is a fault */
    VALUE_STRING_OR_NULL, /* arguments only */
    VALUE_ADDRESS,        /* arguments only: an integer or a pointer */
    VALUE_POINTER,        /* to anything */
    VALUE_SOURCE,         /* arguments only: a pointer, or a string */
    VALUE_IPV6,           /* arguments only: a pointer to 16 bytes */
    VALUE_TASK,           /* struct task_struct * */
    VALUE_SAME,           /* results only: the type of the first argument */
};

/* What the engine must provide for a program that calls it. */
enum subroutine_need {
    NEED_ALLOCA = 1 << 0,
    NEED_USER_MEMORY = 1 << 1,
    NEED_USER_WRITES = 1 << 2,
    NEED_SPECULATION = 1 << 3,
    NEED_VIRTUAL_TIME = 1 << 4,
    NEED_USER_STACK = 1 << 5,
    NEED_TOKENIZER = 1 << 6,
    NEED_KERNEL_STACK = 1 << 7,
    NEED_KERNEL_MEMORY = 1 << 8, /* a clause has a kernel address as a constant */
    NEED_SIGNALS = 1 << 9,
    NEED_USER_MAPPINGS = 1 << 10, /* it walks a user stack, or records a user address */
    NEED_WHOLE_TABLES = 1 << 11,  /* it computes with a user stack, and so cannot leave the walk to the tracer */
    NEED_TARGETS = 1 << 12,       /* it asks whether a process is one of the run's */
    NEED_GOROUTINE = 1 << 13,
    NEED_MANAGED_FRAMES = 1 << 14,
    NEED_MANAGED_HASH = 1 << 19,
    NEED_MACHINE_FIGURES = 1 << 20,
    NEED_SOCKET_USERS = 1 << 21,
    NEED_AWAITED_LOCKS = 1 << 22,
};

enum { SUBROUTINE_ARGUMENT_LIMIT = 3 };

/* The runtime function takes the scratch area; then the probe's context if `takes_context`; then, if it returns a
 * string, where to put it; then the arguments. */
struct subroutine {
    const char *name;
    const char *runtime;
    enum value_class returns;
    enum value_class takes[SUBROUTINE_ARGUMENT_LIMIT];
    bool last_is_optional;
    int64_t fallback;     /* for the optional argument */
    uint32_t string_size; /* of the result, where it is below strsize */
    unsigned needs;
    bool faults;
    bool nullable; /* its string may be NULL */
    bool takes_context;
    bool destructive;
    bool yields;         /* DTrace lacks this variable, so a script may have its own of the same name */
    const char *refusal; /* why Linux cannot do it; there is no runtime function then */
};

struct subroutine_table {
    const struct subroutine *rows;
    size_t count;
};

extern const struct subroutine_table builtin_subroutines, builtin_variables;
/* What uregs[] calls. */
extern const struct subroutine builtin_user_register;
/* What checks the address of a program's variable, and an index into a slice. */
extern const struct subroutine builtin_program_address, builtin_slice_index, builtin_register_int;
/* What ucaller calls where it is only to be named, so that the tracer can find it if the probe cannot. */
extern const struct subroutine builtin_caller_to_name;

const struct subroutine *subroutine_find(const struct subroutine_table *table, const char *name);

/* int32_t, size_t and their kin, which need no library and no kernel. NULL past the last. */
const struct type *builtin_typedef_at(size_t index);
const struct type *builtin_typedef(const char *name);
