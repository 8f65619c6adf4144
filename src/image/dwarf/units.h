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

/* Type units and partial units too, with those of a supplement. None if there is no DWARF. This reads every .dwo file.
 * Where one cannot be read, the skeleton stands for the unit. The result lives as long as the file. */
const struct dwarf_units *dwarf_units_of(struct debug_file *debug);

/* The unit that has the code at `address`, or NULL. It reads no .dwo file but that unit's. `*problem` is set to why
 * that cannot be read, or to NULL. */
const struct dwarf_unit *dwarf_unit_at(struct debug_file *debug, uint64_t address, const char **problem);

/* The first problem that those two have met, or NULL. */
const char *dwarf_units_problem(struct debug_file *debug);
/* Whether the list of units ends early, or one of them is of no known kind. */
bool dwarf_units_are_damaged(struct debug_file *debug);
