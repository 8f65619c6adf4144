#pragma once

#include "base/arena.h"

#include <stdbool.h>

/* An address in words: module`symbol+offset. */
struct symbolic_address {
    const char *module; /* NULL if the address is in none */
    const char *symbol; /* NULL if none covers the address */
    uint64_t offset;    /* from the symbol; without one, from the module; without either, the address itself */
};

/* Rising addresses: by turns where some symbols start, and where they end. */
struct symbol_bounds {
    VECTOR_OF(uint64_t);
};
