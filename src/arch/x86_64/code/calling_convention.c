/* The System V calling convention for x86-64. */
#include "image/dwarf/calling_convention.h"

#include "base/text.h"
#include "image/dwarf/die.h"
#include "machine/stack_frame.h"

#include <dwarf.h>
#include <string.h>

enum { VECTOR_SLOTS = 8, DEEPEST_NESTING = 16, LARGEST_IN_REGISTERS = 2 * WORD_BYTES };

struct passing {
    uint64_t size;
    unsigned integer_words; /* a bit for each word that goes in a general register, and not in a vector one */
    bool is_extended;       /* a long double, which goes on the stack and comes back in an x87 register */
    bool has_wide_scalar;   /* which is aligned to two words */
    bool is_unsure;
};

/* The room that the parameters so far have taken. */
struct assignment {
    unsigned integers, vectors;
    uint64_t stack_bytes;
    bool is_unsure;
};

static bool is_pointer(int tag)
{
    return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type ||
           tag == DW_TAG_unspecified_type;
}

static uint64_t size_of(Dwarf_Die *declared)
{
    Dwarf_Die type;
    return die_peel_type(declared, &type) && is_pointer(dwarf_tag(&type)) ? WORD_BYTES : die_type_size(declared);
}

/* A class with a constructor, a destructor or a base may be passed by a hidden pointer, for reasons that gcc does not
 * give. */
static bool may_need_pointer(Dwarf_Die *record, Dwarf_Die *member)
{
    if (die_number(record, DW_AT_calling_convention))
        return die_number(record, DW_AT_calling_convention) != DW_CC_pass_by_value;
    if (dwarf_tag(member) != DW_TAG_subprogram)
        return dwarf_tag(member) == DW_TAG_inheritance;
    const char *name = dwarf_diename(member) ?: "";
    const char *class = dwarf_diename(record) ?: "";
    return *name == '~' || dwarf_hasattr(member, DW_AT_virtuality) || strncmp(name, class, strcspn(class, "<")) == 0;
}

static void classify(Dwarf_Die type, uint64_t offset, uint64_t size, int depth, struct passing *out);

static void classify_record(Dwarf_Die *type, uint64_t offset, int depth, struct passing *out)
{
    Dwarf_Die child;
    Dwarf_Die inner;
    for (int end = dwarf_child(type, &child); !end && !out->is_unsure; end = dwarf_siblingof(&child, &child)) {
        out->is_unsure = may_need_pointer(type, &child);
        uint64_t at = die_number(&child, DW_AT_data_member_location) + die_number(&child, DW_AT_data_bit_offset) / 8;
        if ((die_is_field(&child) || dwarf_tag(&child) == DW_TAG_inheritance) &&
            die_referent(&child, DW_AT_type, &inner))
            classify(inner, offset + at, dwarf_hasattr(&child, DW_AT_bit_size) ? 1 : size_of(&inner), depth + 1, out);
    }
    out->is_unsure |= dwarf_hasattr(type, DW_AT_declaration) || dwarf_hasattr(type, DW_AT_alignment);
}

/* A member that is out of line sends a small struct to memory. */
static void classify_scalar(Dwarf_Die *type, uint64_t offset, uint64_t size, struct passing *out)
{
    uint64_t encoding = die_number(type, DW_AT_encoding);
    uint64_t unit = size_of(type) >> (encoding == DW_ATE_complex_float);
    bool is_floating = encoding == DW_ATE_float || encoding == DW_ATE_complex_float || encoding == DW_ATE_decimal_float;
    out->has_wide_scalar |= unit > WORD_BYTES;
    out->is_extended |= is_floating && unit > WORD_BYTES;
    out->is_unsure |= is_floating && unit > WORD_BYTES && !strstr(dwarf_diename(type) ?: "", "long double");
    out->is_unsure |= !unit || (out->size <= LARGEST_IN_REGISTERS && size >= unit && offset % unit);
    if (!is_floating)
        out->integer_words |= (offset < WORD_BYTES) | (offset + size > WORD_BYTES) << 1;
}

static void classify(Dwarf_Die type, uint64_t offset, uint64_t size, int depth, struct passing *out)
{
    int tag = die_peel_type(&type, &type) && depth < DEEPEST_NESTING ? dwarf_tag(&type) : 0;
    Dwarf_Die inner;
    if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type) {
        classify_record(&type, offset, depth, out);
    } else if (tag == DW_TAG_array_type && !dwarf_hasattr(&type, DW_AT_GNU_vector) &&
               die_referent(&type, DW_AT_type, &inner)) {
        for (uint64_t at = 0; size_of(&inner) && at < smaller(size, LARGEST_IN_REGISTERS); at += size_of(&inner))
            classify(inner, offset + at, size_of(&inner), depth + 1, out);
    } else if (tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type || is_pointer(tag)) {
        classify_scalar(&type, offset, size, out);
    } else {
        out->is_unsure = true;
    }
}

/* An empty class has a size, and takes no register. */
static struct passing passing_of(Dwarf_Die *declared, bool follows_c)
{
    Dwarf_Die type;
    if (!die_peel_type(declared, &type))
        return (struct passing){.is_unsure = true};
    int tag = dwarf_tag(&type);
    struct passing passing = {.size = size_of(&type)};
    classify(type, 0, passing.size, 0, &passing);
    passing.is_unsure |= !follows_c && tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type && !is_pointer(tag);
    if (passing.size == 1 && !passing.integer_words)
        passing.size = 0;
    return passing;
}

static void add_words(struct parameter *parameter, const struct passing *passing, struct assignment *taken,
                      bool is_result, struct arena *arena)
{
    for (uint64_t start = 0; start < passing->size; start += WORD_BYTES) {
        struct value_part part = {start, smaller(passing->size - start, WORD_BYTES), PART_GENERAL};
        if (!(passing->integer_words >> start / WORD_BYTES & 1)) {
            part.kind = PART_VECTOR;
            part.place = taken->vectors++;
        } else if (is_result) {
            part.place = taken->integers++ ? REGISTER_SECOND_RESULT : REGISTER_RESULT;
        } else {
            part.place = register_of_argument(taken->integers++);
        }
        VECTOR_PUSH(arena, &parameter->parts, part);
    }
}

/* For a result in memory, the caller passes its address as a hidden first argument, and gets that back. */
static void place_result(struct parameter *result, bool follows_c, struct assignment *taken, struct arena *arena)
{
    struct passing passing = passing_of(&result->type, follows_c);
    bool in_memory = passing.size > LARGEST_IN_REGISTERS;
    taken->integers = in_memory;
    taken->is_unsure = passing.is_unsure && !in_memory;
    result->is_unsure = passing.is_extended || (passing.is_unsure && !(in_memory && follows_c));
    if (in_memory)
        VECTOR_PUSH(arena, &result->parts, (struct value_part){0, passing.size, PART_POINTED_AT, REGISTER_RESULT});
    else
        add_words(result, &passing, &(struct assignment){0}, true, arena);
}

static void place_parameter(struct parameter *parameter, bool follows_c, struct assignment *taken, struct arena *arena)
{
    struct passing passing = passing_of(&parameter->type, follows_c);
    uint64_t words = align_up(passing.size, WORD_BYTES) / WORD_BYTES;
    unsigned integers = __builtin_popcount(passing.integer_words);
    parameter->is_unsure = taken->is_unsure |= passing.is_unsure;
    if (passing.size <= LARGEST_IN_REGISTERS && !passing.is_extended &&
        taken->integers + integers <= ARGUMENT_REGISTERS && taken->vectors + words - integers <= VECTOR_SLOTS) {
        add_words(parameter, &passing, taken, false, arena);
        return;
    }
    /* Compilers disagree on a 128-bit integer that does not fit the registers. */
    parameter->is_unsure = taken->is_unsure |=
        passing.has_wide_scalar && passing.size == LARGEST_IN_REGISTERS && integers;
    taken->stack_bytes = align_up(taken->stack_bytes, passing.has_wide_scalar ? 2 * WORD_BYTES : WORD_BYTES);
    VECTOR_PUSH(arena, &parameter->parts, (struct value_part){0, passing.size, PART_STACK, taken->stack_bytes});
    taken->stack_bytes += words * WORD_BYTES;
}

void convention_place_c(struct prototype *prototype, bool follows_c, struct arena *arena)
{
    struct assignment taken = {0};
    VECTOR_EACH(result, &prototype->results)
        place_result(result, follows_c, &taken, arena);
    VECTOR_EACH(parameter, &prototype->parameters)
        place_parameter(parameter, follows_c, &taken, arena);
}
