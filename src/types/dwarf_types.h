/* A traced program's DWARF, as D types. Every pointer leads into the process. The DWARF is not trusted: what would make
 * no sense as a type is left out. */
#pragma once

#include "base/table.h"
#include "lang/environment.h"

#include <elfutils/libdw.h>

struct dwarf_types {
    struct arena *arena;
    const struct warner *warner;
    struct debug_file *debug; /* of the module whose types are being read */
    struct table by_entry;
    struct table scanned;                      /* the files whose records are listed in the next two */
    struct table definitions, qualified_names; /* by file and name; and of declarations, by entry */
};

/* `entry` is of `debug`. Gives void for what D has no type for. */
const struct type *dwarf_types_import(struct dwarf_types *types, struct debug_file *debug, Dwarf_Die *entry);
