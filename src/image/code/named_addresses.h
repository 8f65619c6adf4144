/* The addresses in a file that its instructions name: those of variables, of strings and of functions. */
#pragma once

#include "image/code/code_range.h"
#include "image/elf/elf_image.h"

struct named_address {
    uint64_t address;
    bool is_target; /* of a call or a direct jump; or, for a call through a word, that word's */
};

struct named_addresses {
    VECTOR_OF(struct named_address);
};

/* Decodes the range from its start, until it ends or does not decode. A constant may pass for an address. */
struct named_addresses named_addresses_in(struct elf_image *image, struct code_range range, struct arena *arena);
/* Whether the address is in memory that the program itself may write. */
bool address_is_variable(struct elf_image *image, uint64_t address);
/* How many bytes of code .eh_frame describes. */
uint64_t described_code_size(struct elf_image *image);
