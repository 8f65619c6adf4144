/* Static probes, as <sys/sdt.h> records them in stapsdt notes. */
#pragma once

#include "image/elf/elf_image.h"
#include "machine/operand.h"

struct marker {
    const char *provider, *name;
    const char *operands; /* in the assembler's words, with spaces between */
    uint64_t address;
    uint64_t semaphore; /* the address of its is-enabled counter, or 0 */
};

struct markers {
    VECTOR_OF(struct marker);
};

/* They live as long as the image. */
const struct markers *markers_of(struct elf_image *image);

/* Reads one operand, SIZE@PLACE, of the marker at `address`. One that cannot be read gives false, and a constant zero.
 * PLACE is in the assembler's syntax, so each processor implements this in code/marker_operand.c. */
bool marker_read_operand(struct elf_image *image, uint64_t address, const char *text, struct machine_operand *out);
