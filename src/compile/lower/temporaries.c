/* Temporaries, copies and faults. */
#include "compile/lower/lower.h"

/* Up to this size, a few loads and stores are faster than a call. */
enum { INLINE_BYTES = 64 };

struct operand lower_temporary(struct lowering *lowering, uint64_t size)
{
    struct operand room = ir_scratch(lowering->temporaries);
    lowering->temporaries += align_up(size, sizeof(uint64_t)) + sizeof(uint64_t);
    lowering->most_temporaries = larger(lowering->most_temporaries, lowering->temporaries);
    return room;
}

static unsigned piece_of(uint64_t size)
{
    return size >= 8 ? 8 : size >= 4 ? 4 : size >= 2 ? 2 : 1;
}

void lower_clear(struct lowering *lowering, struct operand offset, uint64_t size)
{
    if (size > INLINE_BYTES) {
        IR_CALL(lowering->ir, "rt_clear", offset, ir_constant(size));
        return;
    }
    for (uint64_t done = 0; done < size; done += piece_of(size - done))
        ir_store(lowering->ir, ir_add(lowering->ir, offset, done), piece_of(size - done), ir_constant(0));
}

void lower_copy(struct lowering *lowering, struct operand to, struct operand from, uint64_t size)
{
    struct ir *ir = lowering->ir;
    if (size > INLINE_BYTES / 2) {
        IR_CALL(ir, "rt_copy", to, from, ir_constant(size));
        return;
    }
    for (uint64_t done = 0; done < size; done += piece_of(size - done)) {
        struct operand piece = ir_load(ir, ir_add(ir, from, done), piece_of(size - done));
        ir_store(ir, ir_add(ir, to, done), piece_of(size - done), piece);
    }
}

static void leave_clause(struct lowering *lowering, const struct node *node)
{
    struct compilation *compilation = lowering->compilation;
    ir_store(lowering->ir, IR_SCRATCH_FIELD(place), 8, ir_constant(compilation->places.count));
    VECTOR_PUSH(compilation->arena, &compilation->places, node->place);
    ir_jump(lowering->ir, lowering->end);
    lowering->clause->may_fault = true;
}

void lower_check_fault(struct lowering *lowering, const struct node *node)
{
    struct ir *ir = lowering->ir;
    uint32_t fine = ir_new_label(ir);
    ir_branch(ir, BPF_JEQ, ir_load(ir, IR_SCRATCH_FIELD(fault), 8), ir_constant(RT_FAULT_NONE), fine);
    leave_clause(lowering, node);
    ir_place_label(ir, fine);
}

void lower_require(struct lowering *lowering, const struct node *node, uint8_t opcode, struct operand first,
                   struct operand second, enum rt_fault fault)
{
    struct ir *ir = lowering->ir;
    uint32_t fine = ir_new_label(ir);
    ir_branch(ir, opcode, first, second, fine);
    ir_store(ir, IR_SCRATCH_FIELD(fault), 8, ir_constant(fault));
    ir_store(ir, IR_SCRATCH_FIELD(fault_value), 8, first);
    leave_clause(lowering, node);
    ir_place_label(ir, fine);
}

struct operand lower_allocated(struct lowering *lowering, const struct node *node, struct operand result)
{
    lowering->clause->needs |= NEED_ALLOCA;
    lower_check_fault(lowering, node);
    return result;
}

struct operand lower_string(struct lowering *lowering, const struct node *node)
{
    struct operand string = lower_value(lowering, node);
    if (node->kind != NODE_STRING && (node->kind != NODE_CALL || node->subroutine->nullable))
        lower_require(lowering, node, BPF_JNE, string, ir_constant(0), RT_FAULT_BAD_ADDRESS);
    return string;
}
