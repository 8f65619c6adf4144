/* The compilation units of a file's DWARF. */
#pragma once

#include "image/elf/debug_file.h"

struct dwarf_unit {
    Dwarf_Die entry;    /* has the functions, types and variables */
    Dwarf_Die skeleton; /* has the line table: the same entry, unless the DWARF is split */
};

struct dwarf_units {
    VECTOR_OF(struct dwarf_unit);
};

/* Type units and partial units too, with those of a supplement. None if there is no DWARF. The result lives as long as
 * the file. */
const struct dwarf_units *dwarf_units_of(struct debug_file *debug);
