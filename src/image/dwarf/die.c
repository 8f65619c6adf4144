#include "image/dwarf/die.h"

#include <dwarf.h>

bool die_referent(Dwarf_Die *entry, unsigned name, Dwarf_Die *out)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(entry, name, &attribute), out) != NULL;
}

uint64_t die_number(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) == 0 ? number : 0;
}

bool die_is_field(Dwarf_Die *entry)
{
    return dwarf_tag(entry) == DW_TAG_member && !dwarf_hasattr(entry, DW_AT_declaration);
}

Dwarf_Die die_declaration(Dwarf_Die *function)
{
    Dwarf_Die declaration;
    return die_referent(function, DW_AT_abstract_origin, &declaration) ? declaration : *function;
}

Dwarf_Die die_concrete(Dwarf_Die *scope, Dwarf_Die *declared)
{
    Dwarf_Die child;
    Dwarf_Die origin;
    for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child))
        if (die_referent(&child, DW_AT_abstract_origin, &origin) && origin.addr == declared->addr)
            return child;
    return *declared;
}
