/* Reads attributes and relations of DWARF's debugging information entries (DIEs). */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* The entry that an attribute refers to. The attribute may be inherited from a declaration. */
bool die_referent(Dwarf_Die *entry, unsigned name, Dwarf_Die *out);
/* 0 if the entry lacks the attribute, or it is no constant. */
uint64_t die_number(Dwarf_Die *entry, unsigned name);
/* Whether it is a member that takes room in each object, as a static one does not. */
bool die_is_field(Dwarf_Die *entry);

/* An inlined or cloned function lists its parameters in any order, and may leave some out. This gives the entry that
 * lists them as they were written. */
Dwarf_Die die_declaration(Dwarf_Die *function);
/* The copy of `declared` among the children of `scope`, or failing that `declared` itself. */
Dwarf_Die die_concrete(Dwarf_Die *scope, Dwarf_Die *declared);
