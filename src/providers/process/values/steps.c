#include "providers/process/values/steps.h"

#include "image/dwarf/die.h"
#include "image/dwarf/variables.h"
#include "machine/stack_frame.h"

#include <dwarf.h>
#include <string.h>

enum { CLOSING_STEPS = 5 }; /* a lost piece, another for the rest, and the end */

/* An array whose length is not known has only an address. */
struct step_builder steps_begin(const struct site_state *site, Dwarf_Die type, struct arena *arena)
{
    Dwarf_Die bare;
    uint64_t size = die_type_size(&type);
    if (!size)
        size = die_peel_type(&type, &bare) && dwarf_tag(&bare) == DW_TAG_array_type ? INT32_MAX : WORD_BYTES;
    return (struct step_builder){site, .type = type, .size = smaller(size, INT32_MAX), .arena = arena};
}

void steps_fail(struct step_builder *builder, const char *reason)
{
    builder->failure = builder->failure ?: reason;
}

static void append(struct step_builder *builder, struct rt_step step)
{
    VECTOR_PUSH(builder->arena, &builder->steps, step);
}

void steps_add(struct step_builder *builder, enum rt_operation operation, uint64_t operand)
{
    bool pushes = operation >= RT_STEP_CONSTANT && operation <= RT_STEP_PICK;
    bool reads_memory = operation == RT_STEP_LOAD || operation == RT_STEP_IN_MEMORY || operation == RT_STEP_VECTOR;
    uint64_t needed = operation >= RT_STEP_ADD    ? 2
                      : operation == RT_STEP_PUT  ? operand + 2
                      : operation == RT_STEP_PICK ? operand + 1
                                                  : !pushes && operation != RT_STEP_LOST;
    if (builder->depth < needed || builder->depth + pushes > RT_STEP_STACK ||
        builder->steps.count + CLOSING_STEPS >= RT_MOST_STEPS)
        steps_fail(builder, "has a location that is too involved");
    if (reads_memory && builder->site->stale_registers)
        steps_fail(builder, OPTIMISED_OUT);
    if (builder->failure)
        return;
    builder->depth += pushes - (operation >= RT_STEP_DROP);
    append(builder, (struct rt_step){operation, .operand = operand});
}

void steps_add_register(struct step_builder *builder, unsigned which, int64_t addend)
{
    if (builder->site->stale_registers >> which & 1)
        steps_fail(builder, OPTIMISED_OUT);
    steps_add(builder, RT_STEP_REGISTER, addend);
    if (!builder->failure)
        builder->steps.items[builder->steps.count - 1].start = which;
}

void steps_add_address(struct step_builder *builder, uint64_t address)
{
    steps_add_register(builder, REGISTER_PC, (int64_t)(address - builder->site->address));
}

size_t steps_add_branch(struct step_builder *builder)
{
    steps_add(builder, RT_STEP_BRANCH, 0);
    return builder->steps.count - 1;
}

void steps_land(struct step_builder *builder, size_t branch)
{
    if (!builder->failure)
        builder->steps.items[branch].skip = builder->steps.count - branch;
}

static void open_piece(struct step_builder *builder, uint64_t size)
{
    size = smaller(size, builder->size - builder->covered);
    builder->piece = builder->steps.count;
    builder->depth = 0;
    builder->failure = NULL;
    if (builder->steps.count + CLOSING_STEPS >= RT_MOST_STEPS)
        size = builder->size - builder->covered;
    append(builder, (struct rt_step){RT_STEP_PIECE, .start = builder->covered, .operand = size});
    builder->covered += size;
}

void steps_end_piece(struct step_builder *builder, enum rt_operation kind)
{
    struct steps *steps = &builder->steps;
    struct rt_step piece = steps->items[builder->piece];
    if (kind == RT_STEP_IN_WORD && piece.operand > sizeof(uint64_t))
        steps_fail(builder, "is computed in more than 64 bits");
    steps_add(builder, kind, 0);
    if (builder->failure || !piece.operand)
        steps->count = builder->piece + !!piece.operand;
    if (!piece.operand)
        return;
    if (builder->failure && piece.operand <= sizeof(uint64_t) &&
        variable_type_has_hole(builder->type, piece.start, piece.start + piece.operand)) {
        append(builder, (struct rt_step){RT_STEP_CONSTANT});
        append(builder, (struct rt_step){RT_STEP_IN_WORD});
    } else if (builder->failure) {
        steps->loss = steps->loss ?: builder->failure;
        append(builder, (struct rt_step){RT_STEP_LOST});
    }
    steps->has_piece |= !builder->failure;
    steps->items[builder->piece].skip = steps->count - builder->piece;
}

static void skip_to(struct step_builder *builder, uint64_t start)
{
    if (smaller(start, builder->size) <= builder->covered)
        return;
    open_piece(builder, start - builder->covered);
    steps_fail(builder, OPTIMISED_OUT);
    steps_end_piece(builder, RT_STEP_IN_MEMORY);
}

void steps_begin_piece(struct step_builder *builder, uint64_t start, uint64_t size)
{
    skip_to(builder, start);
    open_piece(builder, start == builder->covered ? size : 0);
}

struct steps steps_end(struct step_builder *builder)
{
    skip_to(builder, builder->size);
    append(builder, (struct rt_step){RT_STEP_END});
    VECTOR_EACH(step, &builder->steps)
        builder->steps.needs_vectors |= step->operation == RT_STEP_VECTOR;
    return builder->steps;
}

void steps_add_bytes(struct step_builder *builder, uint64_t start, const void *bytes, uint64_t size)
{
    for (uint64_t done = 0; done < size && start + done < builder->size; done += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + done, smaller(size - done, sizeof word));
        steps_begin_piece(builder, start + done, smaller(size - done, sizeof word));
        steps_add(builder, RT_STEP_CONSTANT, word);
        steps_end_piece(builder, RT_STEP_IN_WORD);
    }
}

void steps_add_parts(struct step_builder *builder, const struct parameter *parameter)
{
    VECTOR_EACH(part, &parameter->parts) {
        steps_begin_piece(builder, part->start, part->size);
        if (part->kind == PART_VECTOR)
            steps_add(builder, RT_STEP_VECTOR, 2 * part->place);
        else if (part->kind == PART_STACK)
            steps_add_register(builder, REGISTER_SP, (int64_t)(STACK_ARGUMENTS_OFFSET + part->place));
        else
            steps_add_register(builder, part->place, 0);
        steps_end_piece(builder, part->kind <= PART_VECTOR ? RT_STEP_IN_WORD : RT_STEP_IN_MEMORY);
    }
}
