/* How far a function reaches whose symbol has no size, as one in assembly often has not. */
#pragma once

#include "image/elf/elf_symbols.h"

/* As elf_symbol_at(), but NULL for nameless code that merely follows such a function in a stripped file. */
const struct elf_symbol *symbol_reaching(struct elf_image *image, uint64_t address);
