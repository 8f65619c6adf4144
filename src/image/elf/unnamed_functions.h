/* Functions that only .eh_frame knows of. Each gets a name made of its address in the file, such as unnamed_4a2f0,
 * which is the same in every run of that build. */
#pragma once

#include "image/elf/elf_symbols.h"

#define UNNAMED_PREFIX "unnamed_"

const char *unnamed_name(struct arena *arena, uint64_t address);

/* Those that can be called, so neither cold parts nor linkage stubs. They live as long as the image. */
const struct elf_symbols *unnamed_functions_of(struct elf_image *image);

/* The name of the linkage table that holds `address`, such as ".plt"; or NULL. */
const char *linkage_table_at(struct elf_image *image, uint64_t address);
