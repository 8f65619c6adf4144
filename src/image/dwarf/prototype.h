/* What DWARF says of a function's parameters, and where they are when it is entered. */
#pragma once

#include "base/arena.h"

#include <elfutils/libdw.h>
#include <stdbool.h>

/* The six registers that carry integers come first, and then the words of the stack. */
enum { REGISTER_SLOTS = 6 };

struct parameter {
    Dwarf_Die type;
    unsigned slot;
    const char *problem; /* why it is in no slot, such as "is a floating-point number"; or NULL */
};

struct prototype {
    VECTOR_OF(struct parameter);
    bool has_result;
    struct parameter result; /* with no problem, it is in %rax */
};

/* `function` is the entry that has the code, and `address` is that of its first instruction. */
struct prototype prototype_of(Dwarf_Die *function, uint64_t address, struct arena *arena);
