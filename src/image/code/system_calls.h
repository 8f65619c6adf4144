/* Where a file's code makes system calls, and which. */
#pragma once

#include "image/elf/elf_image.h"
#include "machine/code.h"

enum { CALL_SITE_ANY_NUMBER = -1, CALL_SITE_SIZE = SYSTEM_CALL_LENGTH };

struct call_site {
    uint64_t address; /* of the instruction, in the file */
    int32_t number;   /* if every path there sets the same one; otherwise CALL_SITE_ANY_NUMBER */
    bool is_32_bit;   /* of the 32-bit ABI, which has other numbers */
};

struct call_sites {
    VECTOR_OF(struct call_site); /* by address */
};

/* Only the functions that hold the bytes of such an instruction are decoded. The result lives as long as the image. */
const struct call_sites *system_call_sites_of(struct elf_image *image);
