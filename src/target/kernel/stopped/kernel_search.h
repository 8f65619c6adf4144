/* Finds a kernel in a machine of which only the memory and the registers are known.
 *
 * Any CPU's page tables lead to the kernel's image, wherever that was placed. Among its variables is a pointer to the
 * page with VMCOREINFO, which says where all else is. That is a few megabytes to search, however large the machine. */
#pragma once

#include "target/kernel/stopped/kernel_space.h"

/* Distances from the start of a kernel's image. */
struct image_offsets {
    VECTOR_OF(uint64_t);
};

struct found_kernel {
    char vmcoreinfo[PAGE_BYTES + 1];
    uint64_t address;        /* of that; 0 if the machine came with a copy */
    uint64_t pointer_offset; /* in the image, of the pointer to it */
};

/* `hints` are where that pointer was in other kernels. On success, `space` has the kernel's own page tables. */
MUST_CHECK struct error *kernel_search(struct kernel_space *space, const struct image_offsets *hints,
                                       struct found_kernel *out);
