/* The System V calling convention for x86-64. */
#include "image/dwarf/calling_convention.h"

#include "base/memory.h"
#include "image/dwarf/die.h"
#include "machine/stack_frame.h"

#include <dwarf.h>

enum { VECTOR_SLOTS = 8, DEEPEST_NESTING = 16 };

static bool is_pointer(int tag)
{
    return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
}

static bool is_floating(Dwarf_Die *type)
{
    uint64_t encoding = die_number(type, DW_AT_encoding);
    return encoding == DW_ATE_float || encoding == DW_ATE_complex_float || encoding == DW_ATE_decimal_float;
}

static uint64_t size_of(Dwarf_Die *type)
{
    return is_pointer(dwarf_tag(type)) ? WORD_BYTES : die_type_size(type);
}

/* A class with functions or bases may be passed by a hidden pointer, for reasons that DWARF need not give. */
static void classify(Dwarf_Die type, uint64_t offset, uint64_t size, int depth, struct passing *out)
{
    int tag = die_peel_type(&type, &type) && depth < DEEPEST_NESTING ? dwarf_tag(&type) : 0;
    Dwarf_Die inner;
    if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type) {
        Dwarf_Die child;
        for (int end = dwarf_child(&type, &child); !end; end = dwarf_siblingof(&child, &child)) {
            out->is_unsure |= dwarf_tag(&child) == DW_TAG_subprogram || dwarf_tag(&child) == DW_TAG_inheritance;
            uint64_t at =
                die_number(&child, DW_AT_data_member_location) + die_number(&child, DW_AT_data_bit_offset) / 8;
            if (die_is_field(&child) && !out->is_unsure && die_referent(&child, DW_AT_type, &inner))
                classify(inner, offset + at, size_of(&inner), depth + 1, out);
        }
        out->is_unsure |= dwarf_hasattr(&type, DW_AT_declaration);
    } else if (tag == DW_TAG_array_type && !dwarf_hasattr(&type, DW_AT_GNU_vector) &&
               die_referent(&type, DW_AT_type, &inner)) {
        uint64_t step = size_of(&inner);
        out->is_unsure |= size && !step;
        for (uint64_t at = 0; step && at < size && offset + at < 2UL * WORD_BYTES; at += step)
            classify(inner, offset + at, step, depth + 1, out);
    } else if (tag == DW_TAG_base_type && is_floating(&type)) {
        out->is_unsure |= size_of(&type) > WORD_BYTES;
    } else if (tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type || is_pointer(tag)) {
        out->integer_words |= (offset < WORD_BYTES) | (offset + size > WORD_BYTES) << 1;
    } else {
        out->is_unsure = true;
    }
}

struct passing convention_classify(Dwarf_Die *declared, bool follows_c)
{
    Dwarf_Die type;
    if (!die_peel_type(declared, &type))
        return (struct passing){.is_unsure = true, .problem = "has a type that cannot be read"};
    int tag = dwarf_tag(&type);
    struct passing passing = {.size = size_of(&type)};
    classify(type, 0, passing.size, 0, &passing);
    passing.in_memory = passing.size > 2UL * WORD_BYTES;
    if (tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type && !is_pointer(tag)) {
        passing.problem = "is a struct, union or class that is passed by value";
        passing.is_unsure |= !follows_c;
    } else if (is_floating(&type)) {
        passing.problem = "is a floating-point number";
    } else if (passing.size > WORD_BYTES) {
        passing.problem = "is wider than 64 bits";
    }
    return passing;
}

/* For a result in memory, the caller passes its address as a hidden first argument. */
void convention_assign_result(struct assignment *taken, const struct passing *passing)
{
    taken->integers = passing->in_memory;
    taken->is_unsure |= passing->is_unsure && !passing->in_memory;
}

unsigned convention_assign(struct assignment *taken, const struct passing *passing)
{
    uint64_t words = align_up(passing->size, WORD_BYTES) / WORD_BYTES;
    unsigned integers = __builtin_popcount(passing->integer_words);
    taken->is_unsure |= passing->is_unsure;
    if (passing->in_memory || taken->integers + integers > ARGUMENT_REGISTERS ||
        taken->vectors + words - integers > VECTOR_SLOTS) {
        taken->stack_words += words;
        return smaller(ARGUMENT_REGISTERS + taken->stack_words - words, UINT16_MAX);
    }
    taken->vectors += words - integers;
    taken->integers += integers;
    return taken->integers - integers;
}
