/* What DWARF says that callers pass. A parameter that its function has overwritten can be recovered from that. */
#pragma once

#include "image/dwarf/functions.h"

struct call_site {
    uint64_t return_address;
    Dwarf_Die entry;
    const struct dwarf_function *caller;
};

struct call_sites {
    VECTOR_OF(struct call_site);
};

/* The calls in `image` that lead straight to the function at `address`, and that tell of any argument. None if a call
 * can come back to that function by tail calls, since its arguments are then others. They live as long as the image. */
const struct call_sites *call_sites_to(struct elf_image *image, struct debug_file *debug, uint64_t address);

/* The expression for what the call passes in a register, as DWARF numbers those; or with `parameter`, for that. It is
 * for the caller's frame. */
bool call_site_value(const struct call_site *call, int number, Dwarf_Die *parameter, Dwarf_Attribute *out);
