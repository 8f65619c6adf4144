/* Whether code still has a use for a register. */
#pragma once

#include "image/elf/elf_image.h"

/* True only if no path from `address` reads r10 before it overwrites it or returns. r10 carries neither an argument nor
 * a result of a function, so no caller needs the value that a function loaded there for a system call. */
bool x86_is_r10_dead(const struct elf_image *image, uint64_t address);
