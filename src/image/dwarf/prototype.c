/* An optimiser may drop or reorder a local function's parameters, and then DWARF says which register each is in.
 * In unoptimised code DWARF says only where the prologue will store them, so the calling convention must tell. */
#include "image/dwarf/prototype.h"

#include "arch/dwarf_registers.h"
#include "image/dwarf/calling_convention.h"
#include "image/dwarf/die.h"
#include "image/dwarf/expression.h"

#include <dwarf.h>

static const char *place(Dwarf_Die *parameter, uint64_t address, bool is_unsure, unsigned *slot)
{

    Dwarf_Attribute attribute;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (!dwarf_attr(parameter, DW_AT_location, &attribute))
        return "is optimised out";
    if (dwarf_getlocation_addr(&attribute, address, &operations, &count, 1) == 1 && count) {
        for (unsigned index = 0; index < ARGUMENT_REGISTERS; index++) {
            if (expression_register(operations, count) == (int)dwarf_register_of(register_of_argument(index))) {
                *slot = index;
                return NULL;
            }
        }
        if (operations[count - 1].atom == DW_OP_stack_value || operations->atom == DW_OP_GNU_parameter_ref)
            return "is optimised out";
    }
    return is_unsure ? "is in a place that DWARF does not tell" : NULL;
}

static bool follows_c(Dwarf_Die *function)
{
    Dwarf_Die unit;
    int language = dwarf_diecu(function, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
    return language != DW_LANG_Rust && language != DW_LANG_Go && language != DW_LANG_Swift;
}

struct prototype prototype_of(Dwarf_Die *function, uint64_t address, struct arena *arena)
{
    struct prototype prototype = {0};
    bool is_c = follows_c(function);
    struct assignment taken = {.is_unsure = die_number(function, DW_AT_calling_convention) > DW_CC_program};
    prototype.has_result = die_referent(function, DW_AT_type, &prototype.result.type);
    if (prototype.has_result) {
        struct passing passing = convention_classify(&prototype.result.type, is_c);
        prototype.result.problem = passing.problem;
        convention_assign_result(&taken, &passing);
    }

    Dwarf_Die declaration = die_declaration(function);
    Dwarf_Die child;
    for (int end = dwarf_child(&declaration, &child); !end; end = dwarf_siblingof(&child, &child)) {
        struct parameter parameter = {0};
        if (dwarf_tag(&child) != DW_TAG_formal_parameter || !die_referent(&child, DW_AT_type, &parameter.type))
            continue;
        struct passing passing = convention_classify(&parameter.type, is_c);
        Dwarf_Die concrete = die_concrete(function, &child);
        parameter.slot = convention_assign(&taken, &passing);
        parameter.problem = passing.problem ?: place(&concrete, address, taken.is_unsure, &parameter.slot);
        VECTOR_PUSH(arena, &prototype, parameter);
    }
    return prototype;
}
