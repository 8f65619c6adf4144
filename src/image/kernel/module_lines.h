/* The source lines of a loaded kernel module, from the DWARF in its file. Addresses are those of the loaded module. */
#pragma once

#include "image/elf/elf_image.h"
#include "image/symbolic_address.h"

struct module_lines;

/* A module's sections are placed one by one, so each is found by a function in it. */
struct function_finder {
    uint64_t (*find)(const void *context, const char *name); /* 0 unless just one has the name */
    const void *context;
};

/* Gives NULL if the file has no DWARF. The result does not need `image`. */
MUST_CHECK struct error *module_lines_open(const struct elf_image *image, struct function_finder finder,
                                           struct module_lines **out);
void module_lines_close(struct module_lines *lines);

/* The function itself first, and then what is inlined in it. All but the last are at the line of a call. */
struct source_position {
    VECTOR_OF(struct source_place);
    bool starts_statement;
};

/* Empty if the DWARF does not cover the address. The strings are not trusted. */
struct source_position module_lines_at(struct module_lines *lines, uint64_t address, struct arena *arena);

struct line_addresses {
    VECTOR_OF(uint64_t);
};

/* Adds where the line starts, in each copy of it. `file` may lack its folders. */
void module_lines_find(struct module_lines *lines, const char *file, int line, struct arena *arena,
                       struct line_addresses *out);
