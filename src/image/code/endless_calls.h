/* Tells the calls that never return, after which a compiler puts unrelated code. */
#pragma once

#include "arch/decoder.h"
#include "image/elf/elf_image.h"

/* False if it is not known. */
bool call_never_returns(struct elf_image *image, const struct machine_instruction *call);
/* The function of another file that a call or a jump leads to, directly or by a stub; or NULL. */
const char *call_imported_name(struct elf_image *image, const struct machine_instruction *call);
