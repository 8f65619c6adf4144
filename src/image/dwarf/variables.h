/* Finds the DWARF of a variable by its name. */
#pragma once

#include "base/spelling.h"
#include "image/dwarf/units.h"

struct variable_entry {
    Dwarf_Die entry, type;
    bool is_in_scope; /* otherwise it is of another block of the function */
    bool is_indirect; /* Go has moved it to the heap, and the entry is that of a pointer to it */
};

/* A parameter or a variable of a function or an inlined copy, as the code at `address` sees it. `spelling` is shown the
 * other names. */
bool variable_find_local(Dwarf_Die *scope, uint64_t address, const char *name, struct spelling *spelling,
                         struct variable_entry *out);

struct global_entries {
    VECTOR_OF(Dwarf_Die);
};

/* The definitions outside any function that have the name, or NULL. One of Go's also goes by the last part of its
 * package's path. The result lives as long as the file. */
const struct global_entries *variable_find_globals(struct debug_file *debug, const char *name);

/* Whether no member of the type has any of the bytes from `start` up to `end`. */
bool variable_type_has_hole(Dwarf_Die type, uint64_t start, uint64_t end);
