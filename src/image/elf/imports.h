/* The words that the loader fills with the address of a symbol. Calls to other modules go through them. */
#pragma once

#include "image/elf/elf_image.h"

/* The name of the symbol whose address goes in the word at `slot`, or NULL. It lives as long as the image. */
const char *import_at(struct elf_image *image, uint64_t slot);
bool imports_include(struct elf_image *image, const char *wanted);
