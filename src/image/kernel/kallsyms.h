/* The kernel's symbols: from a list in the form of /proc/kallsyms, or added one by one. */
#pragma once

#include "base/error.h"
#include "image/symbolic_address.h"

#include <stdbool.h>

struct kallsyms;

/* The error's number is EPERM when the list hides its addresses. */
MUST_CHECK struct error *kallsyms_read(const char *path, struct kallsyms **out);
void kallsyms_destroy(struct kallsyms *symbols);

struct kallsyms *kallsyms_create(void);
/* The kernel's own symbols come first, with a NULL `module`. `type` is a letter of nm(1). An empty name marks the end
 * of the symbol before it. Names that were given out earlier do not last beyond this call, nor beyond the next. */
void kallsyms_add(struct kallsyms *symbols, const char *module, const char *name, char type, uint64_t address);
void kallsyms_drop_modules(struct kallsyms *symbols);
/* Replaces each byte that a kernel's own names never have, and that a terminal might obey. */
void kallsyms_clean_name(char *name);

/* `module` may be NULL for any. A global symbol is preferred to a static one. */
bool kallsyms_find(const struct kallsyms *symbols, const char *module, const char *name, uint64_t *address);

struct kernel_symbol {
    uint64_t address; /* of a per-CPU variable, its offset in each CPU's area */
    const char *module, *name;
    bool is_code;
};

/* To visit every symbol, in no particular order, count `index` up from 0 until this gives false. */
bool kallsyms_at(const struct kallsyms *symbols, size_t index, struct kernel_symbol *out);
/* How far it is from `address` to the next symbol, or 0 if there is none. */
uint64_t kallsyms_extent(const struct kallsyms *symbols, uint64_t address);

/* The first call sorts the list. */
struct symbolic_address kallsyms_symbolize(struct kallsyms *symbols, uint64_t address);
/* The address ranges of the symbols whose names are chosen. This sorts the list too. */
struct symbol_bounds kallsyms_bounds(struct kallsyms *symbols, bool (*is_chosen)(const char *name),
                                     struct arena *arena);
