/* The intermediate form: three-address code on 64-bit integers, in any number of virtual registers.
 *
 * D has no loops, so every jump goes forward. A register is assigned once, and is live from there to its last
 * use. No register ever holds a pointer: memory is named by offsets. */
#pragma once

#include "base/error.h"
#include "compile/code.h"

enum operand_kind {
    OPERAND_NONE,
    OPERAND_CONSTANT,
    OPERAND_REGISTER,
    OPERAND_SCRATCH, /* the scratch area's offset in linear memory, plus `value` */
    OPERAND_CONTEXT, /* the probe's context, which can only be passed on */
};

struct operand {
    enum operand_kind kind;
    uint64_t value;
};

enum ir_kind {
    IR_PARAMETER, /* result = what the function was given; comes first */
    IR_OPERATE,   /* result = first `opcode` second */
    IR_LOAD,      /* result = the `size` bytes at the offset first, zero-extended */
    IR_STORE,     /* the `size` bytes at the offset first = second */
    IR_FETCH_ADD, /* result = what is at first, to which second is added atomically */
    IR_INVOKE,    /* result = `symbol`(operands) */
    IR_BRANCH,    /* to `label` if first `opcode` second; BPF_JA always goes */
    IR_LABEL,
    IR_RETURN,
    IR_INCLUDE, /* `code`, which leaves no register as it was */
};

enum { IR_OPERANDS = 5 };

struct ir_instruction {
    enum ir_kind kind;
    uint8_t opcode; /* as BPF has it: BPF_ADD, BPF_JEQ... */
    uint8_t size;
    uint32_t label, table;
    struct operand result;
    struct operand operands[IR_OPERANDS];
    union {
        const char *symbol;
        const struct code *code;
    };
};

struct ir {
    struct arena *arena;
    struct {
        VECTOR_OF(struct ir_instruction);
    } instructions;
    uint32_t register_count, label_count;
};

static inline struct operand ir_constant(uint64_t value)
{
    return (struct operand){OPERAND_CONSTANT, value};
}

static inline struct operand ir_scratch(uint64_t offset)
{
    return (struct operand){OPERAND_SCRATCH, offset};
}

#define IR_SCRATCH_FIELD(field) ir_scratch(offsetof(struct rt_scratch, field))
#define IR_CONTEXT ((struct operand){OPERAND_CONTEXT})

uint32_t ir_new_label(struct ir *ir);

struct operand ir_parameter(struct ir *ir);
/* Both fold what they can. */
struct operand ir_operate(struct ir *ir, uint8_t opcode, struct operand first, struct operand second);
struct operand ir_add(struct ir *ir, struct operand first, uint64_t second);
struct operand ir_load(struct ir *ir, struct operand offset, unsigned size);
void ir_store(struct ir *ir, struct operand offset, unsigned size, struct operand value);
struct operand ir_fetch_add(struct ir *ir, struct operand offset, unsigned size, struct operand value);
/* The arguments end at the first OPERAND_NONE. */
struct operand ir_call(struct ir *ir, const char *symbol, uint32_t table, const struct operand arguments[IR_OPERANDS]);
void ir_branch(struct ir *ir, uint8_t opcode, struct operand first, struct operand second, uint32_t label);
void ir_jump(struct ir *ir, uint32_t label);
void ir_place_label(struct ir *ir, uint32_t label);
void ir_return(struct ir *ir);
void ir_include(struct ir *ir, const struct code *code);

#define IR_CALL(ir, symbol, ...) ir_call(ir, symbol, 0, (struct operand[IR_OPERANDS]){__VA_ARGS__})
#define IR_CALL_ON_TABLE(ir, symbol, table, ...) ir_call(ir, symbol, table, (struct operand[IR_OPERANDS]){__VA_ARGS__})
