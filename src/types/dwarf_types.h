/* A traced program's DWARF, as D types. Every pointer leads into the process. The DWARF is not trusted: what would make
 * no sense as a type is left out. */
#pragma once

#include "base/table.h"
#include "lang/environment.h"

struct dwarf_types {
    struct arena *arena;
    const struct warner *warner;
    struct debug_file *debug; /* of the module whose types are being read */
    struct table by_entry;
    struct table scanned;                      /* the files whose records are listed in the next two */
    struct table definitions, qualified_names; /* by file and name; and of declarations, by entry */
};

/* For a probe of the pid provider. False when it has no such argument, and then `out->problem` may say why. */
bool dwarf_types_describe(struct dwarf_types *types, const struct probe *probe, size_t index,
                          struct argument_types *out);
