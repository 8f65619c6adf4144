/* The places in a runtime's file at which things happen: a collection, an exception, an allocation. They are the probes
 * of the provider `runtime`. A site's arguments carry all that depends on the build, so that one D program serves every
 * version, and files that are loaded later. Addresses are the file's own. */
#pragma once

#include "image/elf/elf_symbols.h"
#include "machine/registers.h"

enum { MOST_SITE_ARGUMENTS = 10 };

struct site_argument {
    enum { ARGUMENT_NONE, ARGUMENT_REGISTER, ARGUMENT_CONSTANT, ARGUMENT_ADDRESS, ARGUMENT_VARIABLE } kind;
    uint64_t value; /* a register's number, a constant, or an address */
    uint8_t size;   /* of a variable */
};

#define SITE_REGISTER(number) ((struct site_argument){ARGUMENT_REGISTER, number})
#define SITE_PARAMETER(index) SITE_REGISTER(register_of_argument(index))
#define SITE_CONSTANT(value) ((struct site_argument){ARGUMENT_CONSTANT, value})
#define SITE_ADDRESS(address) ((struct site_argument){ARGUMENT_ADDRESS, address})

struct managed_site {
    const char *name; /* of the probe, which starts with the runtime's, as in python-raise */
    uint64_t function;
    enum { PLACE_ENTRY, PLACE_EXITS, PLACE_INSTRUCTION } place;
    struct site_argument arguments[MOST_SITE_ARGUMENTS];
    uint64_t instruction;
    enum { FIRES_ALWAYS, FIRES_AFTER_SKIPS, FIRES_IF_AWAITED } fires; /* see enum site_filter */
};

struct managed_sites {
    struct elf_image *image;
    struct arena *arena;
    VECTOR_OF(struct managed_site);
    const char *problem; /* why this build has none, or few; or NULL */
};

/* Does nothing if the site's function is 0. */
void sites_add(struct managed_sites *sites, struct managed_site site);
/* Adds the site for each function whose name matches the glob, also as the compiler has renamed it, but not for its
 * parts. Returns whether there was one. */
bool sites_add_named(struct managed_sites *sites, const char *glob, struct managed_site site);

/* 0 if the file has no such symbol. */
uint64_t sites_symbol(const struct managed_sites *sites, const char *name);
/* The variable's value as the probe fires; ARGUMENT_NONE if its address is 0. */
struct site_argument sites_variable(uint64_t address, uint8_t size);
/* For a stripped file: the function that a table in the data has `distance` bytes after a pointer to the text `name`.
 * 0 unless all such tables agree. */
uint64_t sites_listed_function(const struct managed_sites *sites, const char *name, uint64_t distance);
/* For the same: the function that uses this text, which is a whole string. 0 unless there is just one. */
uint64_t sites_function_with_text(const struct managed_sites *sites, const char *text);
/* Where the function starts that has the address in itself or in its cold part, by .eh_frame; or 0. */
uint64_t sites_owner_of(const struct managed_sites *sites, uint64_t address);
/* The function that has the address, whether or not it has a name; or NULL. */
const struct elf_symbol *sites_function_around(const struct managed_sites *sites, uint64_t address);
