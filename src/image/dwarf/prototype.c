/* An optimiser may drop or reorder a local function's parameters, and then DWARF says which register each is in.
 * Without one, DWARF says only where the prologue will put them, and it is the calling convention that tells. */
#include "image/dwarf/prototype.h"

#include "image/dwarf/entries.h"
#include "image/dwarf/expression.h"

#include <dwarf.h>

enum { WORD = 8, VECTOR_SLOTS = 8, DEEPEST_NESTING = 16 };

/* How the System V convention passes a type. */
struct passing {
    uint64_t size;
    unsigned integer_words; /* a bit for each of the two that a small type has: the others go in vector registers */
    bool in_memory;
    bool is_unsure;
    const char *problem;
};

struct assignment {
    unsigned integers, vectors;
    uint64_t stack_words;
    bool is_unsure;
};

static bool is_pointer(int tag)
{
    return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
}

static bool is_floating(Dwarf_Die *type)
{
    uint64_t encoding = entry_number(type, DW_AT_encoding);
    return encoding == DW_ATE_float || encoding == DW_ATE_complex_float || encoding == DW_ATE_decimal_float;
}

static uint64_t size_of(Dwarf_Die *type)
{
    Dwarf_Word size = 0;
    return is_pointer(dwarf_tag(type)) ? WORD : dwarf_aggregate_size(type, &size) == 0 ? size : 0;
}

/* A class with functions or bases may be passed by a hidden pointer, for reasons that DWARF need not give. */
static void classify(Dwarf_Die type, uint64_t offset, uint64_t size, int depth, struct passing *out)
{
    int tag = dwarf_peel_type(&type, &type) == 0 && depth < DEEPEST_NESTING ? dwarf_tag(&type) : 0;
    Dwarf_Die inner;
    if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type) {
        Dwarf_Die child;
        for (int end = dwarf_child(&type, &child); !end; end = dwarf_siblingof(&child, &child)) {
            out->is_unsure |= dwarf_tag(&child) == DW_TAG_subprogram || dwarf_tag(&child) == DW_TAG_inheritance;
            uint64_t at =
                entry_number(&child, DW_AT_data_member_location) + entry_number(&child, DW_AT_data_bit_offset) / 8;
            if (entry_is_field(&child) && !out->is_unsure && entry_referent(&child, DW_AT_type, &inner))
                classify(inner, offset + at, size_of(&inner), depth + 1, out);
        }
        out->is_unsure |= dwarf_hasattr(&type, DW_AT_declaration);
    } else if (tag == DW_TAG_array_type && !dwarf_hasattr(&type, DW_AT_GNU_vector) &&
               entry_referent(&type, DW_AT_type, &inner)) {
        classify(inner, offset, size, depth + 1, out);
    } else if (tag == DW_TAG_base_type && is_floating(&type)) {
        out->is_unsure |= size_of(&type) > WORD;
    } else if (tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type || is_pointer(tag)) {
        out->integer_words |= (offset < WORD) | (offset + size > WORD) << 1;
    } else {
        out->is_unsure = true;
    }
}

static struct passing passing_of(Dwarf_Die *declared, bool follows_c)
{
    Dwarf_Die type;
    if (dwarf_peel_type(declared, &type) != 0)
        return (struct passing){.is_unsure = true, .problem = "has a type that cannot be read"};
    int tag = dwarf_tag(&type);
    struct passing passing = {.size = size_of(&type)};
    classify(type, 0, passing.size, 0, &passing);
    passing.in_memory = passing.size > 2UL * WORD;
    if (tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type && !is_pointer(tag)) {
        passing.problem = "is a struct, union or class that is passed by value";
        passing.is_unsure |= !follows_c;
    } else if (is_floating(&type)) {
        passing.problem = "is a floating-point number";
    } else if (passing.size > WORD) {
        passing.problem = "is wider than 64 bits";
    }
    return passing;
}

/* Takes the room for one parameter, and gives the slot of its first word. */
static unsigned assign(struct assignment *taken, const struct passing *passing)
{
    uint64_t words = align_up(passing->size, WORD) / WORD;
    unsigned integers = __builtin_popcount(passing->integer_words);
    taken->is_unsure |= passing->is_unsure;
    if (passing->in_memory || taken->integers + integers > REGISTER_SLOTS ||
        taken->vectors + words - integers > VECTOR_SLOTS) {
        taken->stack_words += words;
        return smaller(REGISTER_SLOTS + taken->stack_words - words, UINT16_MAX);
    }
    taken->vectors += words - integers;
    taken->integers += integers;
    return taken->integers - integers;
}

static const char *place(Dwarf_Die *parameter, uint64_t address, bool is_unsure, unsigned *slot)
{
    static const int registers[REGISTER_SLOTS] = {DWARF_RDI, DWARF_RSI, DWARF_RDX, DWARF_RCX, 8, 9};
    Dwarf_Attribute attribute;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (!dwarf_attr(parameter, DW_AT_location, &attribute))
        return "is optimised out";
    if (dwarf_getlocation_addr(&attribute, address, &operations, &count, 1) == 1 && count) {
        for (unsigned index = 0; index < REGISTER_SLOTS; index++) {
            if (expression_register(operations, count) == registers[index]) {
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
    struct assignment taken = {.is_unsure = entry_number(function, DW_AT_calling_convention) > DW_CC_program};
    prototype.has_result = entry_referent(function, DW_AT_type, &prototype.result.type);
    if (prototype.has_result) {
        struct passing passing = passing_of(&prototype.result.type, is_c);
        prototype.result.problem = passing.problem;
        taken.integers = passing.in_memory; /* the caller passes room for it */
        taken.is_unsure |= passing.is_unsure && !passing.in_memory;
    }

    Dwarf_Die declaration = entry_declaration(function);
    Dwarf_Die child;
    for (int end = dwarf_child(&declaration, &child); !end; end = dwarf_siblingof(&child, &child)) {
        struct parameter parameter = {0};
        if (dwarf_tag(&child) != DW_TAG_formal_parameter || !entry_referent(&child, DW_AT_type, &parameter.type))
            continue;
        struct passing passing = passing_of(&parameter.type, is_c);
        Dwarf_Die concrete = entry_concrete(function, &child);
        parameter.slot = assign(&taken, &passing);
        parameter.problem = passing.problem ?: place(&concrete, address, taken.is_unsure, &parameter.slot);
        VECTOR_PUSH(arena, &prototype, parameter);
    }
    return prototype;
}
