/* Makes the unwind rules of a file. */
#pragma once

#include "image/code/code_range.h"
#include "image/elf/elf_image.h"
#include "image/unwind/unwind_rule.h"

/* The rows for a range of addresses. */
struct unwind_rows unwind_table_make(struct elf_image *image, struct code_range part, struct arena *arena);
/* The rule for one address. `arena` is for its work. */
struct unwind_rule unwind_rule_at(struct elf_image *image, uint64_t address, struct arena *arena);
/* False if it would be empty for all of the file. */
bool unwind_table_exists(struct elf_image *image);
