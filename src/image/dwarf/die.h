/* Reads attributes and relations of DWARF's debugging information entries (DIEs). */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* The entry that an attribute refers to. The attribute may be inherited from a declaration. A stand-in for a
 * type in a type unit gives that type. */
bool die_referent(Dwarf_Die *entry, unsigned name, Dwarf_Die *out);
/* Use these two and not dwarf_peel_type() and dwarf_aggregate_size(), which stop at such a stand-in. The first takes
 * off typedefs and qualifiers, and is false for void. The second gives 0 if the size is not known. */
bool die_peel_type(Dwarf_Die *type, Dwarf_Die *out);
uint64_t die_type_size(Dwarf_Die *type);
/* Whether the function's unit gives no types, as with -g1. The function then only seems to have no parameters. */
bool die_lacks_types(Dwarf_Die *function);
/* 0 if the entry lacks the attribute, or it is no constant. */
uint64_t die_number(Dwarf_Die *entry, unsigned name);
/* An attribute that is an expression or a list of locations, perhaps inherited; or NULL. */
Dwarf_Attribute *die_location(Dwarf_Die *entry, unsigned name, Dwarf_Attribute *out);
/* Whether it is a member that takes room in each object, as a static one does not. */
bool die_is_field(Dwarf_Die *entry);

/* An inlined or cloned function lists its parameters in any order, and may leave some out. This gives the entry that
 * lists them as they were written. */
Dwarf_Die die_declaration(Dwarf_Die *function);
/* The copy of `declared` among the children of `scope`, or failing that `declared` itself. */
Dwarf_Die die_concrete(Dwarf_Die *scope, Dwarf_Die *declared);
