/* An address as a name, for the kernel and for processes alike. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>

/* Where an address is in the source. */
struct source_place {
    const char *function; /* or NULL */
    const char *file;     /* or NULL */
    int line;
};

/* An address in words: module`symbol+offset. */
struct symbolic_address {
    const char *module;   /* NULL if the address is in none */
    const char *symbol;   /* NULL if none covers the address */
    uint64_t offset;      /* from the symbol; without one, from the module; without either, the address itself */
    bool is_signal_frame; /* in the code to which signal handlers return */
    /* On request: the innermost first, and all but the last are inlined. */
    const struct source_place *places;
    size_t place_count;
};

/* Rising addresses, which are alternately the start and the end of a run of chosen symbols. */
struct symbol_bounds {
    VECTOR_OF(uint64_t);
};
