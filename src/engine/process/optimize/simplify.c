#include "engine/process/optimize/simplify.h"

#include "engine/process/optimize/fold.h"
#include "probe/abi.h"

/* In steps: of a routine that is copied into its callers, and of one that takes no more. */
enum { SHORT_ROUTINE = 160, LONG_ROUTINE = 4000 };
enum { ARGUMENTS = 0x3e, KEPT = 0x3c0, BPF_STACK_SIZE = 512 };

struct simplifier {
    const struct linked_program *program;
    uint64_t memory;
    struct arena *arena;
    struct routine_codes routines;
    uint32_t *routine_at; /* by instruction */
};

static bool is_call(const struct step *step)
{
    return step->code == (BPF_JMP | BPF_CALL);
}

bool step_names_routine(const struct step *step)
{
    return (is_call(step) || step->code == STEP_WIDE_LOAD) && step->from;
}

bool step_is_jump(const struct step *step)
{
    unsigned class = BPF_CLASS(step->code);
    return (class == BPF_JMP || class == BPF_JMP32) && !is_call(step) && BPF_OP(step->code) != BPF_EXIT;
}

unsigned step_reads(const struct step *step)
{
    unsigned to = 1U << step->to;
    unsigned from = 1U << step->from;
    unsigned second = BPF_SRC(step->code) == BPF_X && BPF_OP(step->code) != BPF_END ? from : 0;
    switch (BPF_CLASS(step->code)) {
    case BPF_LD:
        return 0;
    case BPF_LDX:
        return from;
    case BPF_ST:
        return to;
    case BPF_STX:
        return to | from | (BPF_MODE(step->code) == BPF_ATOMIC && step->value == BPF_CMPXCHG);
    case BPF_ALU:
    case BPF_ALU64:
        return second | (BPF_OP(step->code) == BPF_MOV ? 0 : to);
    default:
        if (is_call(step))
            return (2U << step->offset) - 2;
        return BPF_OP(step->code) == BPF_EXIT ? 1
               : BPF_OP(step->code) == BPF_JA ? 0
                                              : to | (BPF_SRC(step->code) == BPF_X ? from : 0);
    }
}

unsigned step_writes(const struct step *step)
{
    unsigned class = BPF_CLASS(step->code);
    if (step->code == STEP_NONE || class == BPF_ST)
        return 0;
    if (class == BPF_JMP || class == BPF_JMP32)
        return is_call(step) ? ARGUMENTS | 1 : 0;
    if (class != BPF_STX)
        return 1U << step->to;
    if (BPF_MODE(step->code) != BPF_ATOMIC || !(step->value & BPF_FETCH))
        return 0;
    return step->value == BPF_CMPXCHG ? 1 : 1U << step->from;
}

static int16_t count_arguments(const struct simplifier *simplifier, const struct step *call)
{
    if (call->from)
        return simplifier->routines.items[call->value].code->parameter_count;
    return call->value == BPF_FUNC_ktime_get_ns || (call->value >= RT_HELPER_THREAD && call->value < RT_HELPER_SYSCALL)
               ? 0
               : 3;
}

static struct steps read_routine(const struct simplifier *simplifier, const struct linked_function *function)
{
    const struct bpf_insn *instructions = simplifier->program->instructions.items + function->start;
    struct steps out = {0};
    for (uint32_t index = 0; index < function->code->instruction_count; index++) {
        const struct bpf_insn *each = &instructions[index];
        struct step step = {each->code, each->dst_reg, each->src_reg, each->off, index + 1 + each->off, each->imm};
        if (step_names_routine(&step))
            step.value = simplifier->routine_at[function->start + index + 1 + each->imm];
        else if (step.code == STEP_WIDE_LOAD)
            step.value = (int64_t)((uint64_t)each[1].imm << 32 | (uint32_t)each->imm);
        if (is_call(&step))
            step.offset = count_arguments(simplifier, &step);
        VECTOR_PUSH(simplifier->arena, &out, step);
    }
    return out;
}

static bool reaches_stack(const struct step *step)
{
    unsigned class = BPF_CLASS(step->code);
    if (class == BPF_ST || class == BPF_STX)
        return step->to == BPF_REG_10;
    return (class == BPF_LDX || step->code == (BPF_ALU64 | BPF_MOV | BPF_X)) && step->from == BPF_REG_10;
}

/* clang reaches the stack through r10 itself, or through a copy to which it then adds a constant. */
static int32_t measure_stack(const struct steps *steps)
{
    unsigned copies = 0;
    int64_t depth = 0;
    VECTOR_EACH(each, steps) {
        if (reaches_stack(each) && BPF_CLASS(each->code) == BPF_ALU64)
            copies |= 1U << each->to;
        else if (reaches_stack(each) && -each->offset > depth)
            depth = -each->offset;
        else if (each->code == (BPF_ALU64 + BPF_ADD + BPF_K) && copies >> each->to & 1 && -each->value > depth &&
                 -each->value <= BPF_STACK_SIZE)
            depth = -each->value;
    }
    return (int32_t)align_up(depth, sizeof(uint64_t));
}

static unsigned registers_of(const struct steps *steps)
{
    unsigned used = 0;
    VECTOR_EACH(step, steps)
        used |= step_reads(step) | step_writes(step);
    return used;
}

/* A callee's r0 to r5 are the caller's to lose anyway. Its r6 to r9 need ones that the caller is not using just then.
 */
static bool find_registers(unsigned used, unsigned busy, uint8_t *renamed)
{
    for (unsigned each = 0; each < REGISTER_COUNT; each++) {
        renamed[each] = each;
        if (!(used & KEPT & 1U << each))
            continue;
        if (!(KEPT & ~busy))
            return false;
        renamed[each] = __builtin_ctz(KEPT & ~busy);
        busy |= 1U << renamed[each];
    }
    return true;
}

/* Its stack goes `depth` below where it was. */
static void copy_callee(struct arena *arena, const struct steps *callee, const uint8_t *renamed, int32_t depth,
                        struct steps *out)
{
    uint32_t start = out->count;
    VECTOR_EACH(each, callee) {
        struct step copy = *each;
        copy.to = renamed[copy.to];
        copy.from = renamed[copy.from];
        copy.target += start;
        copy.offset = (int16_t)(copy.offset - (reaches_stack(&copy) ? depth : 0));
        if (copy.code == (BPF_JMP | BPF_EXIT))
            copy = (struct step){BPF_JMP | BPF_JA, .target = start + callee->count};
        VECTOR_PUSH(arena, out, copy);
    }
}

static const struct routine_code *simplify_routine(struct simplifier *simplifier, size_t index);

static void take_in_callees(struct simplifier *simplifier, struct routine_code *routine)
{
    struct arena *arena = simplifier->arena;
    const struct steps caller = routine->steps;
    const unsigned *live = fold_find_live(&caller, arena);
    uint32_t *places = ARENA_ARRAY(arena, uint32_t, caller.count);
    int32_t depth = routine->stack_size;
    struct steps out = {0};
    for (size_t index = 0; index < caller.count; index++) {
        const struct step *step = &caller.items[index];
        const struct routine_code *callee = step_names_routine(step) ? simplify_routine(simplifier, step->value) : NULL;
        uint8_t renamed[REGISTER_COUNT];
        places[index] = out.count;
        if (callee && is_call(step) && callee->steps.count <= SHORT_ROUTINE &&
            caller.count + out.count <= LONG_ROUTINE &&
            find_registers(registers_of(&callee->steps), live[index], renamed)) {
            copy_callee(arena, &callee->steps, renamed, depth, &out);
            routine->stack_size = (int32_t)larger(routine->stack_size, depth + callee->stack_size);
        } else {
            VECTOR_PUSH(arena, &out, *step);
        }
    }
    for (size_t index = 0; index < caller.count; index++)
        if (step_is_jump(&caller.items[index]))
            out.items[places[index]].target = places[caller.items[index].target];
    routine->steps = out;
}

/* BPF has no recursion. */
static const struct routine_code *simplify_routine(struct simplifier *simplifier, size_t index)
{
    struct routine_code *routine = &simplifier->routines.items[index];
    if (routine->steps.count)
        return routine;
    routine->steps = read_routine(simplifier, &simplifier->program->functions.items[index]);
    routine->stack_size = measure_stack(&routine->steps);
    fold_steps(&routine->steps, simplifier->memory);
    take_in_callees(simplifier, routine);
    fold_steps(&routine->steps, simplifier->memory);
    return routine;
}

static void mark_needed(const struct routine_codes *routines, size_t index, bool *is_needed)
{
    is_needed[index] = true;
    VECTOR_EACH(step, &routines->items[index].steps)
        if (step_names_routine(step) && !is_needed[step->value])
            mark_needed(routines, step->value, is_needed);
}

struct routine_codes simplify_program(const struct linked_program *program, uint64_t memory, struct arena *arena)
{
    struct simplifier simplifier = {program, memory, arena};
    simplifier.routine_at = ARENA_ARRAY(arena, uint32_t, program->instructions.count);
    simplifier.routines.items = ARENA_ARRAY(arena, struct routine_code, program->functions.count);
    VECTOR_EACH(function, &program->functions) {
        simplifier.routine_at[function->start] = simplifier.routines.count;
        simplifier.routines.items[simplifier.routines.count++].code = function->code;
    }
    simplify_routine(&simplifier, 0);
    bool *is_needed = ARENA_ARRAY(arena, bool, simplifier.routines.count);
    mark_needed(&simplifier.routines, 0, is_needed);
    VECTOR_EACH(routine, &simplifier.routines)
        routine->steps.count *= is_needed[routine - simplifier.routines.items];
    return simplifier.routines;
}
