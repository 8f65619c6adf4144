/* Finds what leads into a code map's spans from the code that has not been decoded, and from the tables of that code.
 *
 * It looks for the bytes of such an instruction at every offset, and decodes a function only where they would matter.
 */
#pragma once

#include "engine/process/patch/spans.h"

struct far_references {
    struct wanted_addresses labels; /* whose address is taken */
    struct {
        VECTOR_OF(struct code_branch);
    } jumps; /* to an instruction that was not pinned before */
};

/* Pins each address that is led to. The spans must have been decoded. `is_fixed` if a constant may be an address. */
struct far_references far_references_find(struct elf_image *image, struct code_map *map, bool is_fixed,
                                          struct arena *arena);
