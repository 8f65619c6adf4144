/* The entries of .eh_frame and of .debug_frame: a CIE has what is common to some FDEs, each of which describes code. */
#pragma once

#include "base/arena.h"

#include <elfutils/libdw.h>
#include <stdbool.h>

/* The code that one FDE describes: a function, or a part of one. */
struct frame_range {
    uint64_t start, end;
    uint64_t next_start; /* of the range that follows this one in .eh_frame, or 0 */
    bool has_landing_pads;
    bool is_signal_frame;
};

struct frame_ranges {
    VECTOR_OF(struct frame_range); /* by address */
};

/* What a CIE says of the FDEs that refer to it. */
struct common_entry {
    uint8_t address_encoding;
    bool has_augmentation, has_landing_pads;
    bool is_signal_frame, is_bounded;
};

/* NULL if it is damaged, or of an unknown kind. */
struct common_entry *common_entry_read(const Dwarf_CIE *cie, struct arena *arena);

/* `address` is where the FDE's first field is loaded. */
bool frame_entry_range(const Dwarf_FDE *fde, const struct common_entry *common, uint64_t address,
                       struct frame_range *out);
/* Whether its rules are safe to give to libdw: see eh_frame_check.h. */
bool frame_entry_is_bounded(const Dwarf_FDE *fde, const struct common_entry *common);
