/* Compilers move a function's unlikely paths far away, into a cold part. A jump there looks like a tail call, and is
 * not one. */
#pragma once

#include "image/code/code_range.h"
#include "image/elf/elf_image.h"

/* Whether `target`, to which `function` jumps, is in a cold part of it. */
bool cold_part_at(struct elf_image *image, struct code_range function, uint64_t target, struct code_range *out);

/* Finds a cold part of `function` to which no direct jump need lead. */
bool cold_part_of(struct elf_image *image, struct code_range function, struct code_range *out);

/* Whether `next`, which has no name and comes directly after `function` in .eh_frame, is its cold part. */
bool cold_part_follows(struct elf_image *image, struct code_range function, struct code_range next);
