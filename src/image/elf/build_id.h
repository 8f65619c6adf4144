/* The note by which a linker tells one build of a file from every other. */
#pragma once

#include "image/elf/elf_image.h"

/* In hexadecimal, or NULL if the file has none. */
const char *build_id_of(struct elf_image *image);
const char *build_id_format(struct arena *arena, const void *bytes, size_t length);
