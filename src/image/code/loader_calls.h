/* Where a dynamic loader tells debuggers that its list of libraries has changed. */
#pragma once

#include "arch/decoder.h"
#include "image/elf/elf_image.h"

struct loader_calls {
    VECTOR_OF(struct machine_instruction);
};

/* The instructions that run just after its calls of the function that debuggers watch, or that jump to it. A breakpoint
 * there is not in the way of theirs. Empty for any other file. */
struct loader_calls loader_calls_find(struct elf_image *image, struct arena *arena);
