/* The two tables of a code object that go by instruction. An instruction's index counts units of two bytes. */
#pragma once

#include "base/cursor.h"

/* 0 if the instruction has no line. */
int python_line_at(struct cursor lines, int first_line, uint64_t index);
/* How many values of the stack the innermost handler round the instruction would keep. Those are surely live. */
uint64_t python_depth_at(struct cursor handlers, uint64_t index);
