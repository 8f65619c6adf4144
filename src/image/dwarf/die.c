#include "image/dwarf/die.h"

#include <dwarf.h>

enum { DEEPEST_NESTING = 64 };

static void follow_signature(Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    if (dwarf_formref_die(dwarf_attr(entry, DW_AT_signature, &attribute), &type))
        *entry = type;
}

bool die_referent(Dwarf_Die *entry, unsigned name, Dwarf_Die *out)
{
    Dwarf_Attribute attribute;
    if (!dwarf_formref_die(dwarf_attr_integrate(entry, name, &attribute), out))
        return false;
    follow_signature(out);
    return true;
}

bool die_peel_type(Dwarf_Die *type, Dwarf_Die *out)
{
    if (dwarf_peel_type(type, out) != 0)
        return false;
    follow_signature(out);
    return true;
}

/* Of all its dimensions together. */
static uint64_t count_elements(Dwarf_Die *array)
{
    uint64_t count = 1;
    Dwarf_Die range;
    for (int end = dwarf_child(array, &range); !end; end = dwarf_siblingof(&range, &range)) {
        Dwarf_Attribute attribute;
        Dwarf_Word last = 0;
        bool has_last = dwarf_formudata(dwarf_attr(&range, DW_AT_upper_bound, &attribute), &last) == 0;
        count *= has_last ? last + 1 : die_number(&range, DW_AT_count);
    }
    return count;
}

uint64_t die_type_size(Dwarf_Die *type)
{
    Dwarf_Die inner = *type;
    uint64_t count = 1;
    for (int depth = 0; depth < DEEPEST_NESTING && die_peel_type(&inner, &inner); depth++) {
        Dwarf_Word size = 0;
        if (dwarf_aggregate_size(&inner, &size) == 0)
            return count * size;
        count *= count_elements(&inner);
        if (dwarf_tag(&inner) != DW_TAG_array_type || !die_referent(&inner, DW_AT_type, &inner))
            break;
    }
    return 0;
}

static bool mentions_type(Dwarf_Die *parent, int depth)
{
    Dwarf_Die child;
    for (int end = depth > DEEPEST_NESTING || dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child))
        if (dwarf_hasattr(&child, DW_AT_type) || dwarf_hasattr(&child, DW_AT_prototyped) ||
            dwarf_tag(&child) == DW_TAG_imported_unit || mentions_type(&child, depth + 1))
            return true;
    return false;
}

/* With link-time optimisation, the types are in the unit of the function's origin. */
bool die_lacks_types(Dwarf_Die *function)
{
    Dwarf_Die origin = *function;
    for (int depth = 0; depth < DEEPEST_NESTING && dwarf_hasattr(&origin, DW_AT_abstract_origin); depth++)
        origin = die_declaration(&origin);
    Dwarf_Die unit;
    return !dwarf_hasattr_integrate(&origin, DW_AT_type) && dwarf_diecu(&origin, &unit, NULL, NULL) &&
           !mentions_type(&unit, 0);
}

uint64_t die_number(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    if (dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) == 0)
        return number;
    /* DWARF 2 gives a member's offset as an expression that adds it. */
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    bool is_sum = name == DW_AT_data_member_location &&
                  dwarf_getlocation(dwarf_attr(entry, name, &attribute), &operations, &count) == 0 && count == 1 &&
                  operations->atom == DW_OP_plus_uconst;
    return is_sum ? operations->number : 0;
}

/* Go writes expressions in a form that DWARF 4 has dropped, and that libdw refuses. A short one has the same bytes in
 * both. */
Dwarf_Attribute *die_location(Dwarf_Die *entry, unsigned name, Dwarf_Attribute *out)
{
    Dwarf_Block block;
    if (!dwarf_attr_integrate(entry, name, out))
        return NULL;
    if (out->form == DW_FORM_block1 && dwarf_formblock(out, &block) == 0 && block.length <= INT8_MAX)
        out->form = DW_FORM_exprloc;
    return out;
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
