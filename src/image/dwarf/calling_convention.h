/* Where a function finds its parameters and leaves its results. Each processor implements it, in
 * code/calling_convention.c and code/go_convention.c. */
#pragma once

#include "base/arena.h"
#include "machine/registers.h"

#include <elfutils/libdw.h>
#include <stdbool.h>

enum part_kind {
    PART_GENERAL,    /* `place` is of enum machine_register */
    PART_VECTOR,     /* `place` is the number of a vector register, in whose first word it is */
    PART_STACK,      /* `place` bytes above the return address */
    PART_POINTED_AT, /* at the address in the register `place` */
};

/* Some bytes of a value. */
struct value_part {
    uint64_t start, size;
    enum part_kind kind;
    uint64_t place;
};

struct parameter {
    Dwarf_Die entry; /* as it is declared; for a C function's result, the function */
    Dwarf_Die type;
    struct {
        VECTOR_OF(struct value_part);
    } parts;        /* in order */
    bool is_unsure; /* DWARF does not say enough to tell that `parts` is right */
    bool is_hidden; /* it is a pointer that the compiler has added, as Go's does to a generic function; with no DWARF */
};

struct parameters {
    VECTOR_OF(struct parameter);
};

struct prototype {
    struct parameters parameters, results;
    bool is_go;
    uint64_t go_argument_bytes; /* as Go's table of functions should have it */
};

/* These fill in the parts. `follows_c` is false for a language that has its own rules for structures. */
void convention_place_c(struct prototype *prototype, bool follows_c, struct arena *arena);
void convention_place_go(struct prototype *prototype, struct arena *arena);
