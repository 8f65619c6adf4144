/* Completes the unwind rules of a file that has Go code, or whose C library was built without them, as musl is. */
#pragma once

#include "image/code/code_range.h"
#include "image/elf/elf_image.h"
#include "image/unwind/unwind_rule.h"

/* `rows` are those that .eh_frame gives for `part`. */
struct unwind_rows missing_rows_add(struct elf_image *image, struct code_range part, struct unwind_rows rows,
                                    struct arena *arena);
/* Whether that adds any for some part. */
bool missing_rows_exist(struct elf_image *image);
