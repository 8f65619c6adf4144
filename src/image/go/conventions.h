/* What Go's code does, as far as its tables do not say. */
#pragma once

#include "image/go/go_table.h"

/* Whether the function takes its arguments on the stack, as assembly does unless it is the runtime's and says not to.
 */
bool go_takes_stack_arguments(struct elf_image *image, const struct go_function *function);

/* Where each thread keeps its current g, from the thread pointer; or 0 if the loader decides that. */
int32_t go_thread_offset(struct elf_image *image);
