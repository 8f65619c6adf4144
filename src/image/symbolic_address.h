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
    bool is_in_script;    /* a language's frame, outside that language's library */
    /* On request: the innermost first, and all but the last are inlined. */
    const struct source_place *places;
    size_t place_count;
    uint64_t address; /* what a location stands for, if there is no symbol; otherwise 0 */
};

/* The part of a file that holds some code, by the file's own addresses. */
struct code_mapping {
    const char *path;     /* NULL if the code is in no file that is known */
    const char *build_id; /* or NULL */
    uint64_t start, end, offset;
    bool is_program;
};

struct code_site {
    struct code_mapping mapping;
    uint64_t address; /* the file's own */
};

/* A user address that has been tied to the mapping of its moment is this plus a number. See
 * target/symbols/locations.h. */
#define LOCATION_MARK UINT64_C(0xfd00000000000000)

static inline bool address_is_location(uint64_t address)
{
    return address - LOCATION_MARK <= UINT32_MAX;
}

/* Rising addresses, which are alternately the start and the end of a run of chosen symbols. */
struct symbol_bounds {
    VECTOR_OF(uint64_t);
};
