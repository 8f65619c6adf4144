/* Changes a file's sections where libdw would read them wrong. */
#pragma once

#include "image/dwarf/sections.h"

/* A linker leaves the lines of code that it has dropped at address 0, where they run into the code of a file that is
 * position independent. libdw would mix the two. This moves them to an address that no file has. */
void repair_dropped_lines(struct dwarf_sections *sections);

/* For a file that has a .debug_sup, and a split unit older than DWARF 4: see abbreviations_copy(). */
MUST_CHECK struct error *repair_forms(struct dwarf_sections *sections, struct arena *arena);
