/* Unwind rules for code that .eh_frame leaves out, worked out from its instructions. Each processor implements this in
 * code/inferred_rows.c. */
#pragma once

#include "image/code/code_range.h"
#include "image/elf/elf_image.h"
#include "image/unwind/unwind_rule.h"

/* Adds the rows for a stretch of code, which end with one of UNWIND_KIND_NONE. Functions are found by their symbols,
 * and by the instructions in the stretch that name them. */
void inferred_rows_add(struct elf_image *image, struct code_range stretch, struct arena *arena,
                       struct unwind_rows *rows);
