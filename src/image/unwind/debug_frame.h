/* Code that was built without .eh_frame has its rules in .debug_frame, in its own file or in a debug file. They serve
 * only to unwind, and only where .eh_frame has none: what is probed and patched must not depend on a debug file. */
#pragma once

#include "image/elf/elf_image.h"
#include "image/unwind/frame_entries.h"

/* The ranges of both sections, and the rules for an address in one of them. The rules may be NULL. */
const struct frame_ranges *unwind_ranges_of(struct elf_image *image);
Dwarf_CFI *unwind_rules_at(struct elf_image *image, uint64_t address);

/* A file's own section is used without being asked for. These two are for one that has none. */
bool debug_frame_is_wanted(struct elf_image *image);
void debug_frame_take(struct elf_image *image, const struct elf_image *debug_file);

/* A hash of the rules that are used, or 0 if there are none. */
uint64_t debug_frame_digest(struct elf_image *image);
/* Why some or all of the section is not used, or NULL. */
const char *debug_frame_problem(struct elf_image *image);
