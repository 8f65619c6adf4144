/* Makes the unwind rules of a file. */
#pragma once

#include "image/elf/elf_image.h"
#include "image/unwind/unwind_rule.h"

struct unwind_rows unwind_table_make(struct elf_image *image, struct arena *arena);
