/* The libraries that the portable program has built in, in the form in which loading.c looks for them. */
#pragma once

struct built_in_symbol {
    const char *name; /* NULL ends a table */
    void *address;
};

struct built_in_library {
    const char *name; /* as dlopen() is given it; NULL ends a table */
    const struct built_in_symbol *symbols;
};

/* Made by scripts/lib/package-portable. */
extern const struct built_in_library linked_libraries[];
