/* Go's ABIInternal, as src/cmd/compile/abi-internal.md in its source has it. A value goes in registers, one for each
 * scalar in it, if all of those fit; and otherwise whole on the stack. */
#include "image/dwarf/calling_convention.h"

#include "image/dwarf/die.h"
#include "machine/stack_frame.h"

#include <dwarf.h>

enum { DEEPEST_NESTING = 32, MOST_STEPS = 4096 };

struct assignment {
    unsigned integers, vectors;
    uint64_t stack_bytes, spill_bytes;
    struct arena *arena;

    /* Of the value in hand */
    struct parameter *parameter;
    uint64_t alignment;
    unsigned steps;
    bool fits;
};

/* A function value is a pointer. */
static uint64_t size_of(Dwarf_Die *declared)
{
    Dwarf_Die type;
    int tag = die_peel_type(declared, &type) ? dwarf_tag(&type) : 0;
    return tag == DW_TAG_pointer_type || tag == DW_TAG_subroutine_type ? WORD_BYTES : die_type_size(declared);
}

static void add_scalar(struct assignment *taken, uint64_t start, uint64_t size, bool is_floating)
{
    taken->alignment = larger(taken->alignment, smaller(size, WORD_BYTES));
    taken->fits &= is_floating ? taken->vectors < GO_VECTOR_ARGUMENTS : taken->integers < GO_ARGUMENT_REGISTERS;
    if (taken->fits)
        VECTOR_PUSH(taken->arena, &taken->parameter->parts,
                    (struct value_part){start, size, is_floating ? PART_VECTOR : PART_GENERAL,
                                        is_floating ? taken->vectors++ : register_of_go_argument(taken->integers++)});
}

static void add_value(struct assignment *taken, Dwarf_Die type, uint64_t start, int depth)
{
    Dwarf_Die inner;
    bool is_sound = depth < DEEPEST_NESTING && taken->steps++ < MOST_STEPS && die_peel_type(&type, &type);
    uint64_t size = size_of(&type);
    uint64_t encoding = die_number(&type, DW_AT_encoding);
    if (!is_sound) {
        taken->fits = false;
    } else if (dwarf_tag(&type) == DW_TAG_structure_type) {
        Dwarf_Die child;
        for (int end = dwarf_child(&type, &child); !end; end = dwarf_siblingof(&child, &child))
            if (die_referent(&child, DW_AT_type, &inner))
                add_value(taken, inner, start + die_number(&child, DW_AT_data_member_location), depth + 1);
    } else if (dwarf_tag(&type) == DW_TAG_array_type && die_referent(&type, DW_AT_type, &inner)) {
        taken->fits &= size <= size_of(&inner);
        if (size)
            add_value(taken, inner, start, depth + 1);
    } else if (encoding == DW_ATE_complex_float) {
        add_scalar(taken, start, size / 2, true);
        add_scalar(taken, start + size / 2, size / 2, true);
    } else {
        add_scalar(taken, start, size, encoding == DW_ATE_float);
    }
}

/* The caller leaves room to spill each parameter that is in registers. */
static void place(struct assignment *taken, struct parameter *parameter, bool is_result)
{
    const struct assignment before = *taken;
    uint64_t size = parameter->is_hidden ? WORD_BYTES : size_of(&parameter->type);
    taken->parameter = parameter;
    taken->alignment = 1;
    taken->steps = 0;
    taken->fits = size;
    if (parameter->is_hidden)
        add_scalar(taken, 0, size, false);
    else
        add_value(taken, parameter->type, 0, 0);
    if (taken->fits) {
        taken->spill_bytes = is_result ? taken->spill_bytes : align_up(taken->spill_bytes, taken->alignment) + size;
        return;
    }
    taken->integers = before.integers;
    taken->vectors = before.vectors;
    taken->stack_bytes = align_up(taken->stack_bytes, taken->alignment);
    parameter->parts.count = 0;
    VECTOR_PUSH(taken->arena, &parameter->parts, (struct value_part){0, size, PART_STACK, taken->stack_bytes});
    taken->stack_bytes += size;
}

void convention_place_go(struct prototype *prototype, struct arena *arena)
{
    struct assignment taken = {.arena = arena};
    VECTOR_EACH(parameter, &prototype->parameters)
        place(&taken, parameter, false);
    taken = (struct assignment){0, 0, align_up(taken.stack_bytes, WORD_BYTES), taken.spill_bytes, arena};
    VECTOR_EACH(result, &prototype->results)
        place(&taken, result, true);
    prototype->go_argument_bytes = align_up(taken.stack_bytes, WORD_BYTES) + align_up(taken.spill_bytes, WORD_BYTES);
}
