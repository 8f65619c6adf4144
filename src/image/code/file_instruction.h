/* Single instructions, straight from an ELF file. Addresses are the file's own. */
#pragma once

#include "arch/decoder.h"
#include "image/elf/elf_image.h"

bool file_instruction_decode(struct elf_image *image, uint64_t address, struct machine_instruction *out);

/* The word through which the linkage stub at `address` jumps; 0 if there is no stub there. */
uint64_t file_instruction_stub_slot(struct elf_image *image, uint64_t address);
