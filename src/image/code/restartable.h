/* The restartable sequences in a file's code: see rseq(2). The kernel protects one only while the program counter is
 * between its bounds, so none of its instructions may be run from a copy, as both a trampoline and a uprobe do. */
#pragma once

#include "image/code/code_range.h"
#include "image/elf/elf_image.h"

/* Each sequence with the last byte of the instruction before it, which announces it; and the signature of each abort
 * handler. They live as long as the image. */
const struct code_ranges *restartable_ranges_of(struct elf_image *image);
/* Whether any of the bytes is in one of those. */
bool restartable_overlaps(struct elf_image *image, uint64_t address, uint64_t size);
