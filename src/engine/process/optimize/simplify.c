#include "engine/process/optimize/simplify.h"

#include "engine/process/optimize/fold.h"
#include "probe/abi.h"

/* In steps: the longest routine that is inlined, and the longest into which any is. */
enum { SHORT_ROUTINE = 160, LONG_ROUTINE = 4000 };
/* The first has a bit for each of r6 to r9. */
enum { KEPT = 0x3c0, BPF_STACK_SIZE = 512 };

struct simplifier {
    const struct linked_program *program;
    uint64_t memory;
    struct arena *arena;
    struct routine_codes routines;
    uint32_t *routine_at; /* by instruction */
};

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
        if (step_is_call(&step))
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

/* A call may change r0 to r5 anyway, so an inlined callee keeps those. Its r6 to r9 need ones that the caller is not
 * using just then.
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
        if (callee && step_is_call(step) && callee->steps.count <= SHORT_ROUTINE &&
            caller.count + out.count <= LONG_ROUTINE &&
            find_registers(registers_of(&callee->steps), live[index], renamed)) {
            copy_callee(arena, &callee->steps, renamed, depth, &out);
            routine->stack_size = (int32_t)larger(routine->stack_size, depth + callee->stack_size);
        } else {
            VECTOR_PUSH(arena, &out, *step);
        }
    }
    for (size_t index = 0; index < caller.count && places[index] < out.count; index++)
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
