/* What .eh_frame says of a file's code. Stripping leaves it in place, so it knows of code that has no symbol. */
#pragma once

#include "image/elf/elf_image.h"
#include "image/unwind/frame_entries.h"

/* These two live as long as the image. The rules are NULL if there are no ranges, or they are damaged. */
const struct frame_ranges *frame_ranges_of(struct elf_image *image);
Dwarf_CFI *frame_rules_of(struct elf_image *image);

/* Whether .eh_frame leaves out the file's entry point. That marks musl, which is built without it, and its programs. */
bool frames_are_partial(struct elf_image *image);

/* Whether it leaves out most of the file's code, as when that was built without it. */
bool eh_frame_is_scant(struct elf_image *image);

/* A hash that is equal for two files only if they unwind alike, but for .debug_frame. */
uint64_t frames_digest(struct elf_image *image);

/* The range that covers `address`, or NULL. It lives as long as the image. */
const struct frame_range *frame_range_at(struct elf_image *image, uint64_t address);
/* The same, without `next_start`, for a caller that has only a few addresses. It searches .eh_frame_hdr, and reads all
 * the ranges only if that does not lead to one. */
bool frame_range_look_up(struct elf_image *image, uint64_t address, struct frame_range *out);

/* Whether the stack is known to hold more than the return address just before the instruction at `address` runs. If
 * so, no function starts there and no tail call is made there. */
bool frame_is_built(struct elf_image *image, uint64_t address);

/* Whether the code at `address` starts a program or a thread, and so has no caller. */
bool frame_is_outermost(struct elf_image *image, uint64_t address);
