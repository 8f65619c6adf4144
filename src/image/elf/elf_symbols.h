/* The functions and variables that an ELF file defines, from .symtab, .dynsym and Go's table. All results live
 * as long as the image. */
#pragma once

#include "image/elf/elf_image.h"

enum elf_symbol_kind {
    ELF_SYMBOL_FUNCTION,
    ELF_SYMBOL_INDIRECT,  /* an IFUNC: the address is that of a resolver, which chooses the implementation */
    ELF_SYMBOL_COLD_PART, /* the unlikely paths of a function, which the compiler has moved away */
    ELF_SYMBOL_VARIABLE,
};

enum { ELF_BINDING_LOCAL = 2, ELF_BINDING_MADE_UP = 3 }; /* the second is for names that we invent */

struct elf_symbol {
    const char *name; /* without a version */
    uint64_t address;
    uint64_t size; /* where the file gives none for code, the room before the next symbol or the section's end */
    enum elf_symbol_kind kind;
    bool size_is_guess;
    uint8_t binding;    /* 0 for a global symbol, 1 for a weak one, 2 for a local one */
    bool is_superseded; /* a version that only old programs link to, or a Go function's second name */
    bool is_hidden;     /* from other files; a static linker may leave it global all the same */
};

struct elf_symbols {
    VECTOR_OF(struct elf_symbol); /* by address, and at one address the best name first */
    bool is_stripped;             /* only exported symbols are known, and Go's functions */
    bool is_damaged;              /* some could not be read */
};

const struct elf_symbols *elf_symbols_of(struct elf_image *image);

/* Adds the .symtab of a file that describes `image`, and lives as long. Symbols that were found before stay valid. */
void elf_symbols_add(struct elf_image *image, struct elf_image *other);

/* The name as a programmer writes it, with any suffix of the compiler's such as .cold. */
const char *elf_symbol_demangled(struct elf_image *image, const struct elf_symbol *symbol);

/* The best name for what covers `address`, or NULL. */
const struct elf_symbol *elf_symbol_at(struct elf_image *image, uint64_t address);
/* The same, but NULL if only a guessed size covers the address, since a guess may reach over nameless code. */
const struct elf_symbol *elf_symbol_surely_at(struct elf_image *image, uint64_t address);
/* The symbol with this name, preferably a global one of the current version; or NULL. */
const struct elf_symbol *elf_symbol_named(struct elf_image *image, const char *name);

/* Whether the file takes any of these from another. The list ends with NULL. */
bool elf_symbols_import_any(struct elf_image *image, const char *const *names);

/* Orders aliases, the one that a programmer would write first: malloc before __libc_malloc, free before cfree. */
int elf_symbol_compare_names(const struct elf_symbol *first, const struct elf_symbol *second);
