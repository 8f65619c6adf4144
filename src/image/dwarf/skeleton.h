/* With split DWARF, a program keeps only a skeleton of each unit: its addresses, its lines and the name of a .dwo file.
 *
 * libdw reads a split unit right only if it has opened that file itself, by that name. So it is given a made-up
 * skeleton, which names a copy in memory of a file that Fathom has opened. */
#pragma once

#include "image/dwarf/sections.h"

struct skeleton {
    Dwarf_Die entry;
    const char *file, *directory; /* the directory may be NULL */
    uint64_t id;                  /* which the split unit has too */
    Dwarf_Half version;
    uint8_t offset_size;
};

/* False if the unit is not a skeleton. */
bool skeleton_read(Dwarf_Die *unit, struct skeleton *out);

struct joined_unit {
    Dwarf *dwarf; /* for dwarf_sections_end() */
    Dwarf_Die skeleton, entry;
};

/* `program` has the skeleton, and must outlive the result, as must `arena`. `split` need not. The error's number is
 * ESTALE if `split` has no unit with the skeleton's id. */
MUST_CHECK struct error *skeleton_join(const struct skeleton *skeleton, const struct dwarf_sections *program,
                                       struct split_copy *split, struct arena *arena, struct joined_unit *out);
