#include "providers/process/values/frames.h"

#include "arch/dwarf_registers.h"
#include "image/dwarf/call_sites.h"
#include "image/dwarf/die.h"
#include "image/dwarf/expression.h"
#include "image/unwind/debug_frame.h"
#include "image/unwind/unwind_table.h"
#include "machine/stack_frame.h"
#include "providers/process/values/expression_steps.h"

#include <dwarf.h>
#include <stdlib.h>

enum { MOST_CALLERS_OPEN = 3, MOST_CALLS = 64, STEPS_FOR_CALLS = RT_MOST_STEPS / 2 };

static void add_plus(struct step_builder *builder, int64_t addend)
{
    if (!addend)
        return;
    steps_add(builder, RT_STEP_CONSTANT, addend);
    steps_add(builder, RT_STEP_ADD, 0);
}

void frame_add_cfa(struct step_builder *builder, const struct frame_view *frame)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct unwind_rule rule = unwind_rule_at(builder->site->image, frame->address, &arena);
    if (rule.kind != UNWIND_KIND_DIRECT && rule.kind != UNWIND_KIND_INDIRECT) {
        steps_fail(builder, "is in a frame that has no unwind rules");
        return;
    }
    frame_add_register(builder, frame, rule.base);
    add_plus(builder, rule.offset);
    if (rule.kind == UNWIND_KIND_INDIRECT)
        steps_add(builder, RT_STEP_LOAD, WORD_BYTES);
    add_plus(builder, rule.addend);
}

/* libdw calls a preserved register undefined where the file says nothing of it. An epilogue restores the registers
 * without saying so. */
static void add_saved_register(struct step_builder *builder, const struct frame_view *callee, int number)
{
    Dwarf_CFI *rules = unwind_rules_at(builder->site->image, callee->address);
    Dwarf_Frame *found = NULL;
    Dwarf_Op room[3];
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (!rules || dwarf_cfi_addrframe(rules, callee->address, &found) != 0 ||
        dwarf_frame_register(found, number, room, &operations, &count) != 0)
        steps_fail(builder, OPTIMISED_OUT);
    else if (!count || (!callee->callee && builder->site->stage == FRAME_GONE))
        frame_add_register(builder, callee, number);
    else if (expression_add(builder, callee, NULL, operations, count) == RT_STEP_IN_MEMORY)
        steps_add(builder, RT_STEP_LOAD, WORD_BYTES);
    free(found);
}

void frame_add_register(struct step_builder *builder, const struct frame_view *frame, uint64_t number)
{
    if (frame->callee && number == DWARF_SP)
        frame_add_cfa(builder, frame->callee);
    else if (frame->callee && number < DWARF_REGISTERS && dwarf_register_is_preserved(number))
        add_saved_register(builder, frame->callee, (int)number);
    else if (frame->callee)
        steps_fail(builder, OPTIMISED_OUT);
    else if (number < DWARF_REGISTERS)
        steps_add_register(builder, register_of_dwarf(number), 0);
    else if (number - DWARF_FIRST_VECTOR < VECTOR_REGISTERS)
        steps_add(builder, RT_STEP_VECTOR, 2 * (number - DWARF_FIRST_VECTOR));
    else
        steps_fail(builder, "is in a register that no probe can read");
}

/* A frame pointer is the frame's base only between the prologue and the epilogue. */
void frame_add_base(struct step_builder *builder, const struct frame_view *frame)
{
    SCOPED(arena_free) struct arena arena = {0};
    Dwarf_Die function = frame->function;
    Dwarf_Attribute attribute;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (dwarf_getlocation_addr(die_location(&function, DW_AT_frame_base, &attribute), frame->address, &operations,
                               &count, 1) != 1 ||
        !count || (!frame->callee && builder->site->stage == FRAME_GONE) ||
        (expression_register(operations, count) == DWARF_FP &&
         unwind_rule_at(builder->site->image, frame->address, &arena).base == DWARF_SP)) {
        steps_fail(builder, "is in a frame that is not there at that place");
        return;
    }
    for (size_t index = 0; index < count; index++)
        if (operations[index].atom == DW_OP_fbreg || operations[index].atom == DW_OP_entry_value ||
            operations[index].atom == DW_OP_GNU_entry_value || operations[index].atom == DW_OP_GNU_parameter_ref)
            steps_fail(builder, OPTIMISED_OUT);
    if (!builder->failure)
        expression_add(builder, frame, &attribute, operations, count);
}

/* With the return address on the stack. Gives the branch that leaves with the value in its place; or 0, and then adds
 * nothing. */
static size_t add_call(struct step_builder *builder, const struct frame_view *frame, const struct call_site *call,
                       Dwarf_Attribute *value)
{
    const struct frame_view caller = {call->caller->entry, call->caller->address, call->return_address - 1, frame,
                                      frame->callers_open + 1};
    const struct step_builder before = *builder;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (dwarf_getlocation(value, &operations, &count) != 0)
        return 0;
    steps_add(builder, RT_STEP_PICK, 0);
    steps_add_address(builder, call->return_address);
    steps_add(builder, RT_STEP_SUBTRACT, 0);
    size_t is_another = steps_add_branch(builder);
    expression_add(builder, &caller, value, operations, count);
    while (!builder->failure && builder->depth > before.depth)
        steps_add(builder, RT_STEP_PUT, 0);
    steps_add(builder, RT_STEP_CONSTANT, true);
    size_t leaves = steps_add_branch(builder);
    steps_land(builder, is_another);
    if (!builder->failure)
        return leaves;
    builder->steps.count = before.steps.count;
    builder->depth = before.depth;
    builder->failure = NULL;
    return 0;
}

/* The return address tells which call has been made. */
void frame_add_entry_value(struct step_builder *builder, const struct frame_view *frame, int number,
                           Dwarf_Die *parameter)
{
    const struct site_state *site = builder->site;
    if (!parameter && !frame->callee && frame->address == frame->function_address) {
        frame_add_register(builder, frame, number);
        return;
    }
    size_t branches[MOST_CALLS];
    size_t count = 0;
    frame_add_cfa(builder, frame);
    add_plus(builder, -RETURN_ADDRESS_TO_CFA);
    steps_add(builder, RT_STEP_LOAD, WORD_BYTES);
    if (builder->failure || frame->callers_open == MOST_CALLERS_OPEN) {
        steps_fail(builder, OPTIMISED_OUT);
        return;
    }
    const struct call_sites *calls = call_sites_to(site->image, site->debug, frame->function_address);
    for (size_t index = 0; index < smaller(calls->count, MOST_CALLS >> 2 * frame->callers_open); index++) {
        Dwarf_Attribute value;
        if (builder->steps.count < STEPS_FOR_CALLS && call_site_value(&calls->items[index], number, parameter, &value))
            count += !!(branches[count] = add_call(builder, frame, &calls->items[index], &value));
    }
    if (!count)
        steps_fail(builder, OPTIMISED_OUT);
    steps_add(builder, RT_STEP_LOST, 0);
    while (count)
        steps_land(builder, branches[--count]);
}
