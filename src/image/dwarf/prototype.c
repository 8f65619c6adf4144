#include "image/dwarf/prototype.h"

#include "base/text.h"
#include "image/dwarf/die.h"
#include "machine/stack_frame.h"

#include <dwarf.h>
#include <string.h>

enum { DEEPEST_NESTING = 8 };

static bool is_set(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    bool flag = false;
    return dwarf_formflag(dwarf_attr_integrate(entry, name, &attribute), &flag) == 0 && flag;
}

/* Go may list a result twice. */
static bool is_listed(const struct parameters *list, Dwarf_Die *entry)
{
    const char *name = dwarf_diename(entry);
    VECTOR_EACH(known, list)
        if (name && string_equals(name, dwarf_diename(&known->entry) ?: ""))
            return true;
    return false;
}

static void add_parameters(Dwarf_Die *parent, int depth, struct prototype *out, struct arena *arena)
{
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
        struct parameter parameter = {child};
        if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack && depth < DEEPEST_NESTING)
            add_parameters(&child, depth + 1, out, arena);
        if (dwarf_tag(&child) != DW_TAG_formal_parameter || !die_referent(&child, DW_AT_type, &parameter.type))
            continue;
        bool is_result = out->is_go && is_set(&child, DW_AT_variable_parameter);
        if (out->is_go && string_equals(dwarf_diename(&child) ?: "", ".dict"))
            continue;
        if (!is_result || !is_listed(&out->results, &child))
            VECTOR_PUSH(arena, is_result ? &out->results : &out->parameters, parameter);
    }
}

/* Go passes a generic function a dictionary of its types first; from 1.20 on, a method's receiver comes before that. A
 * function literal has it in its closure. */
static void add_dictionary(Dwarf_Die *function, int go_version, struct parameters *list, struct arena *arena)
{
    const char *end = strrchr(dwarf_diename(function) ?: "", ']');
    if (!end || strstr(end, ".func") || strchr(end, '-'))
        return;
    size_t place = end[1] && go_version >= 20 && list->count;
    VECTOR_PUSH(arena, list, (struct parameter){0});
    memmove(list->items + place + 1, list->items + place, (list->count - 1 - place) * sizeof *list->items);
    list->items[place] = (struct parameter){.is_hidden = true};
}

/* Go's declaration of a function that it also inlines leaves out what has no name. */
struct prototype prototype_of(Dwarf_Die *function, int go_version, struct arena *arena)
{
    Dwarf_Die unit;
    int language = dwarf_diecu(function, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
    struct prototype prototype = {.is_go = language == DW_LANG_Go};
    bool has_own_list = prototype.is_go && dwarf_tag(function) == DW_TAG_subprogram;
    Dwarf_Die declaration = has_own_list ? *function : die_declaration(function);
    add_parameters(&declaration, 0, &prototype, arena);
    if (has_own_list)
        add_dictionary(function, go_version, &prototype.parameters, arena);
    struct parameter result = {declaration};
    if (die_referent(function, DW_AT_type, &result.type))
        VECTOR_PUSH(arena, &prototype.results, result);
    if (prototype.is_go)
        convention_place_go(&prototype, arena);
    else
        convention_place_c(&prototype, language != DW_LANG_Rust && language != DW_LANG_Swift, arena);
    VECTOR_EACH(parameter, &prototype.parameters)
        parameter->is_unsure |= die_number(function, DW_AT_calling_convention) > DW_CC_program;
    return prototype;
}

int prototype_slot(const struct prototype *prototype, const struct value_part *part)
{
    unsigned count = prototype->is_go ? GO_ARGUMENT_REGISTERS : ARGUMENT_REGISTERS;
    if (part->kind == PART_STACK)
        return part->place % WORD_BYTES ? -1 : (int)smaller(count + part->place / WORD_BYTES, INT16_MAX);
    for (unsigned slot = 0; part->kind == PART_GENERAL && slot < count; slot++)
        if (part->place == (prototype->is_go ? register_of_go_argument(slot) : register_of_argument(slot)))
            return (int)slot;
    return -1;
}
