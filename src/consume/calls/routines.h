/* The functions that a flow or a profile refers to, each stored once. A zeroed `struct routines` is empty. */
#pragma once

#include "base/table.h"

enum routine_kind {
    ROUTINE_USER,
    ROUTINE_KERNEL,
    ROUTINE_SYSTEM_CALL,
    ROUTINE_LABEL, /* not code, but stands in a stack as if it were: a process's name, say */
};

struct routine {
    uint32_t index;
    enum routine_kind kind;
    const char *module; /* "" for none. Neither string is trusted. */
    const char *name;
};

struct routines {
    VECTOR_OF(const struct routine *);
    struct table by_name;
    struct arena arena;
};

/* Adds it if it is new. The strings are copied. */
const struct routine *routines_intern(struct routines *routines, enum routine_kind kind, const char *module,
                                      const char *name);
void routines_free(struct routines *routines);

const char *routine_kind_name(enum routine_kind kind);
