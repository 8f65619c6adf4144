#include "engine/process/optimize/instruction.h"

#include "probe/abi.h"

enum { LONGEST_INLINE_COPY = 96 };

struct term instruction_source(const struct machine_state *state, const struct bpf_insn *instruction)
{
    return BPF_SRC(instruction->code) == BPF_X ? state->registers[instruction->src_reg]
                                               : term_constant((int64_t)instruction->imm);
}

static struct step *add_call(struct folder *folder, struct machine_state *state, size_t argument_count)
{
    struct step *call = fold_add(folder, STEP_CALL, 0, &state->registers[BPF_REG_1], argument_count);
    for (unsigned number = BPF_REG_0; number < BPF_REG_6; number++)
        state->registers[number] = (struct term){number == BPF_REG_0 ? call : NULL};
    return call;
}

/* A callee that is given only constants cannot know where the scratch area is. */
bool instruction_may_write(const struct folder *folder, const struct step *step)
{
    if (step->kind == STEP_STORE || step->kind == STEP_ATOMIC)
        return !term_is_of(step->operands.items[0], STEP_FRAME) &&
               !fold_bounds(folder, step->operands.items[0]).is_outside_memory;
    bool writes = step->routine ? step->routine->writes_callers_memory
                                : step->number != RT_HELPER_THREAD_WORD && step->number != RT_HELPER_HIGHEST_BIT;
    VECTOR_EACH(operand, &step->operands)
        if (step->kind == STEP_CALL && operand->step)
            return writes;
    return false;
}

void instruction_call(struct folder *folder, struct machine_state *state, struct routine *callee, size_t argument_count)
{
    struct step *call = add_call(folder, state, argument_count);
    call->routine = callee;
    if (instruction_may_write(folder, call))
        known_memory_overwrite_any(&state->memory);
}

static void copy_inline(struct folder *folder, struct machine_state *state, uint64_t size)
{
    for (unsigned done = 0, piece = sizeof(uint64_t); done < size; done += piece) {
        while (piece > size - done)
            piece /= 2;
        struct term from = fold_offset(folder, state->registers[BPF_REG_3], done);
        known_memory_store(&state->memory, folder, fold_offset(folder, state->registers[BPF_REG_1], done), piece,
                           known_memory_load(&state->memory, folder, from, piece));
    }
    state->registers[BPF_REG_0] = term_constant(0);
}

static void call_helper(struct folder *folder, struct machine_state *state, int32_t helper)
{
    struct term to = state->registers[BPF_REG_1];
    struct term size = state->registers[BPF_REG_2];
    struct step *call = NULL;
    switch (helper) {
    case BPF_FUNC_probe_read_kernel:
    case BPF_FUNC_probe_read_kernel_str:
        if (helper == BPF_FUNC_probe_read_kernel && !size.step && size.addend <= LONGEST_INLINE_COPY) {
            copy_inline(folder, state, size.addend);
            return;
        }
        call = add_call(folder, state, 3);
        known_memory_overwrite(&state->memory, folder, to, smaller(fold_bounds(folder, size).most, INT32_MAX));
        break;
    case BPF_FUNC_ktime_get_ns:
    case RT_HELPER_READER:
    case RT_HELPER_THREAD_POINTER:
    case RT_HELPER_SPIN:
    case RT_HELPER_ABANDON:
        call = add_call(folder, state, 0);
        state->block->is_cold |= helper == RT_HELPER_ABANDON;
        break;
    case RT_HELPER_VECTOR_WORD:
        call = add_call(folder, state, 1);
        break;
    case RT_HELPER_THREAD_WORD:
    case RT_HELPER_HIGHEST_BIT:
        call = add_call(folder, state, 1);
        call->bounds.most = helper == RT_HELPER_THREAD_WORD ? UINT32_MAX : 63;
        break;
    default:
        call = add_call(folder, state, helper == RT_HELPER_SYSCALL ? 2 : 3);
        known_memory_overwrite_any(&state->memory);
    }
    call->number = helper;
}

static struct term run_arithmetic(struct folder *folder, const struct machine_state *state,
                                  const struct bpf_insn *instruction)
{
    struct term first = state->registers[instruction->dst_reg];
    struct term second = instruction_source(state, instruction);
    uint8_t code = instruction->code & ~BPF_X;
    switch (BPF_OP(code)) {
    case BPF_MOV:
        return is_wide(code) ? second : fold_truncate(folder, second, sizeof(uint32_t));
    case BPF_NEG:
        return fold_arithmetic(folder, BPF_CLASS(code) | BPF_SUB, term_constant(0), first);
    case BPF_END:
        if (BPF_SRC(instruction->code) == BPF_TO_LE)
            return fold_truncate(folder, first, instruction->imm / 8);
        return fold_arithmetic(folder, BPF_ALU64 | BPF_RSH,
                               fold_arithmetic(folder, BPF_ALU64 | BPF_END, first, term_constant(0)),
                               term_constant(64 - instruction->imm));
    default:
        return fold_arithmetic(folder, code, first, second);
    }
}

static void run_store(struct folder *folder, struct machine_state *state, const struct bpf_insn *instruction)
{
    struct term address = fold_offset(folder, state->registers[instruction->dst_reg], instruction->off);
    struct term value = BPF_CLASS(instruction->code) == BPF_ST ? term_constant((int64_t)instruction->imm)
                                                               : state->registers[instruction->src_reg];
    unsigned size = size_of_access(instruction->code);
    if (BPF_MODE(instruction->code) != BPF_ATOMIC) {
        known_memory_store(&state->memory, folder, address, size, value);
        return;
    }
    bool compares = instruction->imm == BPF_CMPXCHG;
    const struct term operands[] = {address, value, state->registers[BPF_REG_0]};
    struct step *atomic = fold_add(folder, STEP_ATOMIC, BPF_SIZE(instruction->code), operands, compares ? 3 : 2);
    atomic->number = instruction->imm;
    atomic->bounds.most = UINT64_MAX >> (64 - 8 * size);
    known_memory_overwrite(&state->memory, folder, address, size);
    if (instruction->imm & BPF_FETCH)
        state->registers[compares ? BPF_REG_0 : instruction->src_reg] = (struct term){atomic};
}

void instruction_run(struct folder *folder, struct machine_state *state, const struct bpf_insn *instruction)
{
    struct term *to = &state->registers[instruction->dst_reg];
    switch (BPF_CLASS(instruction->code)) {
    case BPF_LD: /* the second half of a wide load has the code 0 */
        if (instruction->code)
            *to = term_constant((uint64_t)instruction[1].imm << 32 | (uint32_t)instruction->imm);
        break;
    case BPF_LDX:
        *to = known_memory_load(&state->memory, folder,
                                fold_offset(folder, state->registers[instruction->src_reg], instruction->off),
                                size_of_access(instruction->code));
        break;
    case BPF_ST:
    case BPF_STX:
        run_store(folder, state, instruction);
        break;
    case BPF_ALU:
    case BPF_ALU64:
        *to = run_arithmetic(folder, state, instruction);
        break;
    default:
        if (BPF_OP(instruction->code) == BPF_CALL)
            call_helper(folder, state, instruction->imm);
    }
}
