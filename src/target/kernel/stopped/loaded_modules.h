/* The modules of a stopped kernel, with their symbols and their types. */
#pragma once

#include "image/kernel/kallsyms.h"
#include "target/kernel/stopped/kernel_reader.h"
#include "target/kernel/stopped/orc.h"

struct module_symbol {
    const char *name;
    uint64_t address;
    char type;
};

struct module_range {
    uint64_t start, size;
};

struct loaded_module {
    const char *name;
    uint64_t address; /* of its struct module */
    /* A module is read afresh, and gets a new serial, when either changes: as when its init function is freed. */
    uint64_t state, symbol_table;
    uint64_t serial;
    bool is_newcomer; /* it was that of the last update */
    struct {
        VECTOR_OF(struct module_range);
    } ranges;
    struct {
        VECTOR_OF(struct module_symbol);
    } symbols;
    struct orc_table orc;
    struct arena arena;
};

struct loaded_modules {
    struct kernel_reader *reader;
    struct kallsyms *symbols; /* those of the reader's image */
    struct loaded_module **items;
    size_t count;
    uint64_t generation; /* changes whenever the list does */
};

/* Brings the list, and the image's symbols and types, up to date. `newcomer` is 0, or the address of the name of a
 * module that has just come, and may look like the one that was there before. After a failure, the modules that could
 * be read are there. */
MUST_CHECK struct error *loaded_modules_update(struct loaded_modules *modules, uint64_t newcomer);
void loaded_modules_free(struct loaded_modules *modules);

/* Each gives NULL if there is none. */
const struct loaded_module *loaded_module_at(const struct loaded_modules *modules, uint64_t address);
const struct loaded_module *loaded_module_named(const struct loaded_modules *modules, const char *name);

struct module_type_source loaded_modules_type_source(struct loaded_modules *modules);
