/* Builds and joins lists of unwind rows. */
#pragma once

#include "image/code/code_range.h"
#include "image/unwind/unwind_rule.h"

/* Appends a row, which takes the place of any at or after its address. */
void unwind_rows_add(struct unwind_rows *rows, uint64_t address, struct unwind_rule rule, struct arena *arena);

/* The rows for `part`, from `others` wherever `preferred` has no rule. */
struct unwind_rows unwind_rows_merge(const struct unwind_rows *preferred, const struct unwind_rows *others,
                                     struct code_range part, struct arena *arena);
