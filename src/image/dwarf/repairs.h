/* Changes a file's sections where libdw would read them wrong. */
#pragma once

#include "image/dwarf/sections.h"

/* A linker leaves the lines of code that it has dropped at address 0, where they run into the code of a file that is
 * position independent. libdw would mix the two. This moves them to an address that no file has. */
void repair_dropped_lines(struct dwarf_sections *sections);

/* For a file whose supplement is named in .debug_sup: see abbreviations_copy(). */
MUST_CHECK struct error *repair_supplement_references(struct dwarf_sections *sections, struct arena *arena);
