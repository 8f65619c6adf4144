/* Every function that a file's DWARF gives code, and the names of what is inlined in each. */
#pragma once

#include "image/dwarf/units.h"

struct dwarf_function {
    uint64_t address; /* of its first instruction */
    Dwarf_Die entry;
    const struct dwarf_unit *unit;
    struct {
        VECTOR_OF(Dwarf_Die);
    } inlined; /* the declaration of each function that has a copy in it, perhaps more than once */
};

struct dwarf_functions {
    VECTOR_OF(struct dwarf_function); /* by address */
};

/* The first call reads all of the DWARF. The result lives as long as the file. */
const struct dwarf_functions *dwarf_functions_of(struct debug_file *debug);

struct function_name {
    const char *written; /* as a symbol's demangled name would be; "" if it has none */
    const char *linked;  /* or NULL */
};

/* For a function or an inlined copy that dwarf_functions_of() has passed. */
struct function_name dwarf_function_name(struct debug_file *debug, Dwarf_Die *entry);
