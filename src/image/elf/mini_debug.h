/* MiniDebugInfo: a small ELF file of symbols, compressed into the .gnu_debugdata section of a stripped one. */
#pragma once

#include "image/elf/elf_image.h"

/* Adds them, if there are any, to the image's own. Call it once. */
MUST_CHECK struct error *mini_debug_add_symbols(struct elf_image *image);
