/* libdw makes room for whatever register a rule names, and copies it all for each state that is remembered, so a few
 * bytes of .eh_frame could take gigabytes. These check that a file's rules are safe to give to libdw. */
#pragma once

#include "base/cursor.h"
#include "image/elf/elf_image.h"

/* For the instructions of a CIE or an FDE. */
bool frame_program_is_bounded(struct cursor program, size_t address_size);

struct checked_entries {
    VECTOR_OF(uint64_t); /* the addresses of FDEs, as loaded; in order */
};

/* libdw finds an FDE through .eh_frame_hdr, which must lead only to those in `checked`. */
bool frame_index_is_sound(const struct elf_image *image, const struct checked_entries *checked);
