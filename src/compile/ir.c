#include "compile/ir.h"

#include <string.h>

static struct operand append(struct ir *ir, struct ir_instruction instruction)
{
    VECTOR_PUSH(ir->arena, &ir->instructions, instruction);
    return instruction.result;
}

static struct operand new_register(struct ir *ir)
{
    return (struct operand){OPERAND_REGISTER, ir->register_count++};
}

uint32_t ir_new_label(struct ir *ir)
{
    return ir->label_count++;
}

struct operand ir_parameter(struct ir *ir)
{
    return append(ir, (struct ir_instruction){IR_PARAMETER, .result = new_register(ir)});
}

struct operand ir_operate(struct ir *ir, uint8_t opcode, struct operand first, struct operand second)
{
    if (opcode == BPF_ADD && first.kind == OPERAND_CONSTANT && second.kind != OPERAND_CONSTANT)
        return ir_operate(ir, opcode, second, first);
    if (second.kind == OPERAND_CONSTANT) {
        bool is_shift = opcode == BPF_LSH || opcode == BPF_RSH || opcode == BPF_ARSH;
        if (is_shift)
            second.value &= 63;
        if (second.value == 0 && (is_shift || opcode == BPF_ADD || opcode == BPF_OR))
            return first;
        if (opcode == BPF_ADD && first.kind != OPERAND_REGISTER)
            return (struct operand){first.kind, first.value + second.value};
    }
    return append(ir,
                  (struct ir_instruction){IR_OPERATE, opcode, .result = new_register(ir), .operands = {first, second}});
}

struct operand ir_add(struct ir *ir, struct operand first, uint64_t second)
{
    return ir_operate(ir, BPF_ADD, first, ir_constant(second));
}

struct operand ir_load(struct ir *ir, struct operand offset, unsigned size)
{
    return append(ir, (struct ir_instruction){IR_LOAD, .size = size, .result = new_register(ir), .operands = {offset}});
}

void ir_store(struct ir *ir, struct operand offset, unsigned size, struct operand value)
{
    append(ir, (struct ir_instruction){IR_STORE, .size = size, .operands = {offset, value}});
}

struct operand ir_fetch_add(struct ir *ir, struct operand offset, unsigned size, struct operand value)
{
    return append(ir, (struct ir_instruction){IR_FETCH_ADD, .size = size, .result = new_register(ir),
                                              .operands = {offset, value}});
}

struct operand ir_call(struct ir *ir, const char *symbol, uint32_t table, const struct operand arguments[IR_OPERANDS])
{
    struct ir_instruction call = {IR_INVOKE, .table = table, .result = new_register(ir), .symbol = symbol};
    memcpy(call.operands, arguments, sizeof call.operands);
    return append(ir, call);
}

void ir_branch(struct ir *ir, uint8_t opcode, struct operand first, struct operand second, uint32_t label)
{
    bool tests_equality = opcode == BPF_JEQ || opcode == BPF_JNE;
    if (tests_equality && first.kind != OPERAND_REGISTER && second.kind == OPERAND_CONSTANT &&
        (first.kind == OPERAND_CONSTANT || second.value == 0)) {
        bool equal = first.kind == OPERAND_CONSTANT && first.value == second.value;
        if (equal == (opcode == BPF_JEQ))
            ir_jump(ir, label);
        return;
    }
    append(ir, (struct ir_instruction){IR_BRANCH, opcode, .label = label, .operands = {first, second}});
}

void ir_jump(struct ir *ir, uint32_t label)
{
    append(ir, (struct ir_instruction){IR_BRANCH, BPF_JA, .label = label});
}

void ir_place_label(struct ir *ir, uint32_t label)
{
    append(ir, (struct ir_instruction){IR_LABEL, .label = label});
}

void ir_return(struct ir *ir)
{
    append(ir, (struct ir_instruction){IR_RETURN});
}

void ir_include(struct ir *ir, const struct code *code)
{
    append(ir, (struct ir_instruction){IR_INCLUDE, .code = code});
}
