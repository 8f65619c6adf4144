/* The few parts of DWARF's encoding that must be read or written without libdw. */
#pragma once

#include "base/cursor.h"
#include "base/text.h"

void encode_integer(struct text *out, uint64_t value, size_t size);
/* The number also reads right as a signed one, if it is not negative. */
void encode_leb128(struct text *out, uint64_t value);

struct unit_header {
    uint64_t size; /* of the whole unit */
    unsigned version, offset_size;
    uint64_t abbreviations;
    size_t abbreviations_at; /* where in the unit that offset is written */
};

/* Steps over a whole unit of .debug_info or .debug_types. False at the end, and at one that is damaged. */
bool unit_header_read(struct cursor *units, struct unit_header *out);

/* Appends the table of abbreviations that starts at `table`, so that libdw reads it right:
 * - A reference to a supplement gets GNU's form, since libdw would follow that of DWARF 5 into the wrong file.
 * - The offset of a range list gets the form of DWARF 4, the only one that libdw follows out of a split unit.
 * - Unless `strings_base` is 0, each unit says that its string offsets start there. That takes no room in the unit. */
bool abbreviations_copy(struct cursor table, uint64_t strings_base, struct text *out);
