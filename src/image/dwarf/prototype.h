/* What DWARF says of a function's parameters and results, and where the calling convention puts them. */
#pragma once

#include "image/dwarf/calling_convention.h"

/* `function` is a function or an inlined copy of one. `go_version` is that of its file. */
struct prototype prototype_of(Dwarf_Die *function, int go_version, struct arena *arena);

/* Which of arg0, arg1... has the part at the function's entry; or -1. */
int prototype_slot(const struct prototype *prototype, const struct value_part *part);
