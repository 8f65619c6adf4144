/* Go's table of functions, .gopclntab, which the runtime needs and so stripping leaves. Addresses are the file's own,
 * and all results live as long as the image. */
#pragma once

#include "image/go/go_function.h"
#include "image/go/go_module.h"

/* Empty if the file is not Go's, or its table cannot be read. */
const struct go_functions *go_functions_of(struct elf_image *image);
/* NULL if there are no functions. */
const struct go_module *go_module_of(struct elf_image *image);
/* Why all or part of the table of a file of Go's cannot be read, in words that start with "its"; or NULL. */
const char *go_table_problem(struct elf_image *image);

/* These two give NULL if there is none. The second gives the first of a generic function's instances. */
const struct go_function *go_function_at(struct elf_image *image, uint64_t address);
const struct go_function *go_function_named(struct elf_image *image, const char *name);

/* How far the stack pointer is below the return address just before the instruction at `address` runs. */
bool go_stack_delta(const struct go_function *function, uint64_t address, int32_t *out);
