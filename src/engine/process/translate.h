/* Our BPF to x86-64. It is one instruction for one, since clang and the compiler have done the optimising. */
#pragma once

#include "compile/link.h"

/* Appends the program to `code`, which must start with a copy of support.S. Functions follow the System V convention.
 * Sets `*entry` to the offset of the first. The result can be moved as a whole. */
MUST_CHECK struct error *translate_program(const struct linked_program *program, struct text *code, size_t *entry);
