/* The name of an address in a module. Names are demangled. */
#pragma once

#include "image/symbolic_address.h"
#include "target/space.h"

struct source_frame;

enum name_detail {
    NAME_FROM_MEMORY, /* nothing more is read from the file */
    NAME_OF_FUNCTION,
    NAME_WITH_SOURCE, /* with the places in the source, where DWARF has them */
};

/* The module must have an image, and the address is the file's own. The result lives as long as that and the arena. */
struct symbolic_address module_name_at(const struct module *module, uint64_t address, enum name_detail detail,
                                       const struct warner *warner, struct arena *arena);

/* The line at which a frame's function is declared; 0 if that is not known, or is in another file than the frame. */
int source_frame_declared_line(const struct source_frame *frame);
/* Where the function that covers an address is defined. The strings last as long as the image and the arena. */
struct source_place module_definition_at(const struct module *module, uint64_t address, const struct warner *warner,
                                         struct arena *arena);
/* The part of the module's file that holds an address. The strings last as long as the module. */
struct code_site module_site_at(const struct module *module, uint64_t address);
