#include "compile/emit.h"

#include "compile/register_allocation.h"
#include "probe/abi.h"

enum { CONTEXT_SLOT = -8 };

struct jump {
    uint32_t instruction, label;
};

struct emitter {
    struct arena *arena;
    const struct home *homes;
    struct {
        VECTOR_OF(struct bpf_insn);
    } instructions;
    struct {
        VECTOR_OF(struct relocation);
    } relocations;
    struct {
        VECTOR_OF(struct jump);
    } jumps;
    uint32_t *labels;
    bool *is_target;
    bool is_reachable; /* the verifier refuses code that nothing leads to */
};

struct address {
    uint8_t base;
    int16_t offset;
};

static void put(struct emitter *emitter, uint8_t code, uint8_t to, uint8_t from, int16_t offset, int32_t immediate)
{
    VECTOR_PUSH(emitter->arena, &emitter->instructions, (struct bpf_insn){code, to, from, offset, immediate});
}

static void relocate(struct emitter *emitter, const char *symbol, uint32_t table)
{
    VECTOR_PUSH(emitter->arena, &emitter->relocations, (struct relocation){emitter->instructions.count, table, symbol});
}

static bool fits_immediate(struct operand operand)
{
    return operand.kind == OPERAND_CONSTANT && (int64_t)operand.value == (int32_t)operand.value;
}

static void put_wide(struct emitter *emitter, uint8_t to, uint64_t value)
{
    put(emitter, BPF_LD | BPF_IMM | BPF_DW, to, 0, 0, (int32_t)value);
    put(emitter, 0, 0, 0, 0, (int32_t)(value >> 32));
}

static void put_symbol(struct emitter *emitter, uint8_t to, const char *symbol, uint32_t addend)
{
    relocate(emitter, symbol, 0);
    put_wide(emitter, to, addend);
}

static void put_move(struct emitter *emitter, uint8_t to, uint8_t from)
{
    if (to != from)
        put(emitter, BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0);
}

static uint8_t size_code(unsigned size)
{
    return size == 1 ? BPF_B : size == 2 ? BPF_H : size == 4 ? BPF_W : BPF_DW;
}

static struct address scratch_address(struct emitter *emitter, uint64_t offset, uint8_t spare)
{
    if (offset <= INT16_MAX)
        return (struct address){SCRATCH_REGISTER, (int16_t)offset};
    put_move(emitter, spare, SCRATCH_REGISTER);
    put(emitter, BPF_ALU64 + BPF_ADD + BPF_K, spare, 0, 0, (int32_t)offset);
    return (struct address){spare, 0};
}

static void put_load(struct emitter *emitter, uint8_t to, struct address from, unsigned size)
{
    put(emitter, BPF_LDX | BPF_MEM | size_code(size), to, from.base, from.offset, 0);
}

/* The register that holds the operand, or -1. */
static int register_of(const struct emitter *emitter, struct operand operand)
{
    bool has_one = operand.kind == OPERAND_REGISTER && emitter->homes[operand.value].kind == HOME_REGISTER;
    return has_one ? (int)emitter->homes[operand.value].where : -1;
}

/* Changes no register but `to`. */
static void load_operand(struct emitter *emitter, uint8_t to, struct operand operand)
{
    if (register_of(emitter, operand) >= 0) {
        put_move(emitter, to, register_of(emitter, operand));
    } else if (operand.kind == OPERAND_REGISTER) {
        put_load(emitter, to, scratch_address(emitter, emitter->homes[operand.value].where, to), 8);
    } else if (operand.kind == OPERAND_CONTEXT) {
        put_load(emitter, to, (struct address){BPF_REG_10, CONTEXT_SLOT}, 8);
    } else if (operand.kind == OPERAND_SCRATCH) {
        put_load(emitter, to, (struct address){SCRATCH_REGISTER, offsetof(struct rt_scratch, self)}, 8);
        if (operand.value)
            put(emitter, BPF_ALU64 + BPF_ADD + BPF_K, to, 0, 0, (int32_t)operand.value);
    } else if (fits_immediate(operand)) {
        put(emitter, BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, (int32_t)operand.value);
    } else {
        put_wide(emitter, to, operand.value);
    }
}

static uint8_t in_register(struct emitter *emitter, struct operand operand, uint8_t spare)
{
    if (register_of(emitter, operand) >= 0)
        return register_of(emitter, operand);
    load_operand(emitter, spare, operand);
    return spare;
}

/* `to` = the memory + (`offset` & its mask). Uses r2. */
static void put_pointer(struct emitter *emitter, uint8_t to, uint8_t offset)
{
    put_symbol(emitter, BPF_REG_2, "memory_mask", 0);
    put(emitter, BPF_ALU64 | BPF_AND | BPF_X, BPF_REG_2, offset, 0, 0);
    put_symbol(emitter, to, "rt_memory", 0);
    put(emitter, BPF_ALU64 | BPF_ADD | BPF_X, to, BPF_REG_2, 0, 0);
}

/* Uses r1 and r2. */
static struct address address_of(struct emitter *emitter, struct operand offset)
{
    if (offset.kind == OPERAND_SCRATCH)
        return scratch_address(emitter, offset.value, BPF_REG_1);
    if (offset.kind == OPERAND_CONSTANT)
        put_symbol(emitter, BPF_REG_1, "rt_memory", offset.value);
    else
        put_pointer(emitter, BPF_REG_1, in_register(emitter, offset, BPF_REG_1));
    return (struct address){BPF_REG_1, 0};
}

/* Where to compute a result. */
static uint8_t result_register(const struct emitter *emitter, struct operand result)
{
    return register_of(emitter, result) >= 0 ? register_of(emitter, result) : BPF_REG_0;
}

static void keep_result(struct emitter *emitter, struct operand result, uint8_t from)
{
    const struct home *home = &emitter->homes[result.value];
    if (home->kind == HOME_REGISTER) {
        put_move(emitter, home->where, from);
    } else if (home->kind == HOME_SCRATCH) {
        struct address address = scratch_address(emitter, home->where, BPF_REG_2);
        put(emitter, BPF_STX | BPF_MEM | BPF_DW, address.base, from, address.offset, 0);
    }
}

/* An ALU or jump instruction on `first`, which is in a register, and `second`. Uses r1. */
static void put_with_operand(struct emitter *emitter, uint8_t code, uint8_t first, struct operand second)
{
    bool divides = BPF_CLASS(code) == BPF_ALU64 && (BPF_OP(code) == BPF_DIV || BPF_OP(code) == BPF_MOD);
    if (fits_immediate(second) && !(divides && (int64_t)second.value <= 0))
        put(emitter, code | BPF_K, first, 0, 0, (int32_t)second.value);
    else
        put(emitter, code | BPF_X, first, in_register(emitter, second, BPF_REG_1), 0, 0);
}

static void emit_operate(struct emitter *emitter, const struct ir_instruction *instruction)
{
    struct operand second = instruction->operands[1];
    uint8_t to = result_register(emitter, instruction->result);
    if (to == register_of(emitter, second))
        to = BPF_REG_0;
    load_operand(emitter, to, instruction->operands[0]);
    if (instruction->opcode == BPF_AND && second.kind == OPERAND_CONSTANT && second.value == UINT32_MAX)
        put(emitter, BPF_ALU | BPF_MOV | BPF_X, to, to, 0, 0);
    else
        put_with_operand(emitter, BPF_ALU64 | instruction->opcode, to, second);
    keep_result(emitter, instruction->result, to);
}

static void emit_store(struct emitter *emitter, const struct ir_instruction *instruction)
{
    struct operand value = instruction->operands[1];
    struct address address = address_of(emitter, instruction->operands[0]);
    uint8_t size = size_code(instruction->size);
    if (instruction->kind == IR_FETCH_ADD) {
        bool is_used = emitter->homes[instruction->result.value].kind != HOME_NONE;
        load_operand(emitter, BPF_REG_0, value);
        put(emitter, BPF_STX | BPF_ATOMIC | size, address.base, BPF_REG_0, address.offset,
            BPF_ADD | (is_used ? BPF_FETCH : 0));
        keep_result(emitter, instruction->result, BPF_REG_0);
    } else if (fits_immediate(value)) {
        put(emitter, BPF_ST | BPF_MEM | size, address.base, 0, address.offset, (int32_t)value.value);
    } else {
        put(emitter, BPF_STX | BPF_MEM | size, address.base, in_register(emitter, value, BPF_REG_0), address.offset, 0);
    }
}

static bool is_source(const int *sources, int wanted)
{
    for (int index = 0; index < IR_OPERANDS; index++)
        if (sources[index] == wanted && wanted != BPF_REG_1 + index)
            return true;
    return false;
}

/* An argument may be in the register that another is to go to. First moves those whose destination no other argument
 * occupies, and breaks a cycle through r0. */
static void move_arguments(struct emitter *emitter, int *sources)
{
    for (int blocked = 0; blocked >= 0;) {
        bool moved = false;
        blocked = -1;
        for (int index = 0; index < IR_OPERANDS; index++) {
            if (sources[index] < 0)
                continue;
            if (sources[index] != BPF_REG_1 + index && is_source(sources, BPF_REG_1 + index)) {
                blocked = BPF_REG_1 + index;
                continue;
            }
            put_move(emitter, BPF_REG_1 + index, sources[index]);
            sources[index] = -1;
            moved = true;
        }
        if (moved || blocked < 0)
            continue;
        put_move(emitter, BPF_REG_0, blocked);
        for (int index = 0; index < IR_OPERANDS; index++)
            if (sources[index] == blocked)
                sources[index] = BPF_REG_0;
    }
}

static void emit_call(struct emitter *emitter, const struct ir_instruction *call)
{
    int sources[IR_OPERANDS];
    for (int index = 0; index < IR_OPERANDS; index++)
        sources[index] = register_of(emitter, call->operands[index]);
    move_arguments(emitter, sources);
    for (int index = 0; index < IR_OPERANDS; index++)
        if (call->operands[index].kind != OPERAND_NONE && register_of(emitter, call->operands[index]) < 0)
            load_operand(emitter, BPF_REG_1 + index, call->operands[index]);
    relocate(emitter, call->symbol, call->table);
    put(emitter, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, -1);
    keep_result(emitter, call->result, BPF_REG_0);
}

static void emit_branch(struct emitter *emitter, const struct ir_instruction *branch)
{
    if (branch->opcode == BPF_JA)
        put(emitter, BPF_JMP | BPF_JA, 0, 0, 0, 0);
    else
        put_with_operand(emitter, BPF_JMP | branch->opcode, in_register(emitter, branch->operands[0], BPF_REG_0),
                         branch->operands[1]);
    VECTOR_PUSH(emitter->arena, &emitter->jumps, (struct jump){emitter->instructions.count - 1, branch->label});
    emitter->is_target[branch->label] = true;
    emitter->is_reachable = branch->opcode != BPF_JA;
}

static void emit_return(struct emitter *emitter)
{
    put(emitter, BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0);
    put(emitter, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
    emitter->is_reachable = false;
}

static void emit_include(struct emitter *emitter, const struct code *code)
{
    for (uint32_t index = 0; index < code->relocation_count; index++) {
        struct relocation relocation = code->relocations[index];
        relocation.instruction += emitter->instructions.count;
        VECTOR_PUSH(emitter->arena, &emitter->relocations, relocation);
    }
    for (uint32_t index = 0; index < code->instruction_count; index++)
        VECTOR_PUSH(emitter->arena, &emitter->instructions, code->instructions[index]);
}

static void emit_instruction(struct emitter *emitter, const struct ir_instruction *instruction)
{
    uint8_t to = result_register(emitter, instruction->result);
    switch (instruction->kind) {
    case IR_PARAMETER:
        keep_result(emitter, instruction->result, BPF_REG_1);
        break;
    case IR_LOAD:
        put_load(emitter, to, address_of(emitter, instruction->operands[0]), instruction->size);
        keep_result(emitter, instruction->result, to);
        break;
    case IR_OPERATE:
        emit_operate(emitter, instruction);
        break;
    case IR_STORE:
    case IR_FETCH_ADD:
        emit_store(emitter, instruction);
        break;
    case IR_INVOKE:
        emit_call(emitter, instruction);
        break;
    case IR_BRANCH:
        emit_branch(emitter, instruction);
        break;
    case IR_RETURN:
        emit_return(emitter);
        break;
    case IR_INCLUDE:
        emit_include(emitter, instruction->code);
        break;
    case IR_LABEL:
        break;
    }
}

static void emit_all(struct emitter *emitter, const struct ir *ir, enum code_shape shape)
{
    if (shape == SHAPE_CLAUSE_FUNCTION) {
        put(emitter, BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_2, CONTEXT_SLOT, 0);
        put_pointer(emitter, SCRATCH_REGISTER, BPF_REG_1);
    }
    VECTOR_EACH(instruction, &ir->instructions) {
        if (instruction->kind == IR_LABEL) {
            emitter->labels[instruction->label] = emitter->instructions.count;
            emitter->is_reachable |= emitter->is_target[instruction->label];
        }
        if (emitter->is_reachable)
            emit_instruction(emitter, instruction);
    }
    if (shape != SHAPE_FRAGMENT && emitter->is_reachable)
        emit_return(emitter);
}

struct error *emit_code(const struct ir *ir, enum code_shape shape, const char *name, struct arena *arena,
                        uint32_t *scratch_size, const struct code **out)
{
    struct emitter emitter = {
        .arena = ir->arena,
        .homes = allocate_registers(ir, scratch_size),
        .labels = ARENA_ARRAY(ir->arena, uint32_t, ir->label_count),
        .is_target = ARENA_ARRAY(ir->arena, bool, ir->label_count),
        .is_reachable = true,
    };
    emit_all(&emitter, ir, shape);
    VECTOR_EACH(jump, &emitter.jumps) {
        uint32_t distance = emitter.labels[jump->label] - jump->instruction - 1;
        if (distance > INT16_MAX)
            return error_new("a jump is longer than BPF allows");
        emitter.instructions.items[jump->instruction].off = (int16_t)distance;
    }
    struct code *code = ARENA_NEW(arena, struct code);
    *code = (struct code){
        .name = name,
        .parameter_count = shape == SHAPE_CLAUSE_FUNCTION ? 2 : 1,
        .context_parameter = shape == SHAPE_CLAUSE_FUNCTION ? 1 : -1,
        .instructions =
            arena_copy(arena, emitter.instructions.items, emitter.instructions.count * sizeof(struct bpf_insn)),
        .instruction_count = emitter.instructions.count,
        .relocations =
            arena_copy(arena, emitter.relocations.items, emitter.relocations.count * sizeof(struct relocation)),
        .relocation_count = emitter.relocations.count,
    };
    *out = code;
    return NULL;
}
