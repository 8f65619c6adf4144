/* What DWARF says of a function's parameters, and where they are when it is entered. */
#pragma once

#include "base/arena.h"

#include <elfutils/libdw.h>
#include <stdbool.h>

struct parameter {
    Dwarf_Die type;
    unsigned slot;       /* as calling_convention.h counts them */
    const char *problem; /* why it is in no slot, such as "is a floating-point number"; or NULL */
};

struct prototype {
    VECTOR_OF(struct parameter);
    bool has_result;
    struct parameter result; /* with no problem, it is in REGISTER_RESULT */
};

/* `function` is the entry that has the code, and `address` is that of its first instruction. */
struct prototype prototype_of(Dwarf_Die *function, uint64_t address, struct arena *arena);
