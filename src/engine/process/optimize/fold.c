#include "engine/process/optimize/fold.h"

enum { ROUNDS = 3 };

/* What holds on every way to a step. */
struct knowledge {
    bool is_reached;
    unsigned constants; /* a bit for each register */
    uint64_t values[REGISTER_COUNT];
    uint8_t originals[REGISTER_COUNT]; /* another register with the same value; or the register itself */
};

static bool is_arithmetic(const struct step *step)
{
    return BPF_CLASS(step->code) == BPF_ALU || BPF_CLASS(step->code) == BPF_ALU64;
}

static bool is_wide(const struct step *step)
{
    return BPF_CLASS(step->code) == BPF_ALU64 || BPF_CLASS(step->code) == BPF_JMP;
}

static bool goes_on(const struct step *step)
{
    return step->code != (BPF_JMP | BPF_JA) && step->code != (BPF_JMP | BPF_EXIT);
}

static bool is_constant(const struct knowledge *known, unsigned number)
{
    return known->constants >> number & 1;
}

/* False for a step that is rare enough to be left alone. */
static bool calculate(const struct step *step, uint64_t first, uint64_t second, uint64_t *out)
{
    uint64_t mask = is_wide(step) ? UINT64_MAX : UINT32_MAX;
    unsigned shift = second & (is_wide(step) ? 63 : 31);
    const uint64_t results[] = {
        [BPF_ADD >> 4] = first + second, [BPF_SUB >> 4] = first - second,          [BPF_MUL >> 4] = first * second,
        [BPF_OR >> 4] = first | second,  [BPF_AND >> 4] = first & second,          [BPF_XOR >> 4] = first ^ second,
        [BPF_LSH >> 4] = first << shift, [BPF_RSH >> 4] = (first & mask) >> shift, [BPF_MOV >> 4] = second};
    unsigned kind = BPF_OP(step->code);
    if (kind > BPF_MOV || kind == BPF_DIV || kind == BPF_MOD || kind == BPF_NEG)
        return false;
    *out = results[kind >> 4] & mask;
    return true;
}

static bool is_taken(const struct step *jump, uint64_t first)
{
    uint64_t second = is_wide(jump) ? jump->value : (uint32_t)jump->value;
    first = is_wide(jump) ? first : (uint32_t)first;
    int64_t one = is_wide(jump) ? (int64_t)first : (int32_t)first;
    int64_t other = is_wide(jump) ? (int64_t)second : (int32_t)second;
    const bool results[] = {[BPF_JEQ >> 4] = first == second,
                            [BPF_JNE >> 4] = first != second,
                            [BPF_JSET >> 4] = first & second,
                            [BPF_JGT >> 4] = first > second,
                            [BPF_JGE >> 4] = first >= second,
                            [BPF_JLT >> 4] =
                                first<second, [BPF_JLE >> 4] = first <= second, [BPF_JSGT >> 4] = one> other,
                            [BPF_JSGE >> 4] = one >= other,
                            [BPF_JSLT >> 4] = one < other,
                            [BPF_JSLE >> 4] = one <= other};
    return results[jump->code >> 4];
}

/* Reads a register through the one that it is a copy of, and takes a constant as an immediate where it fits. */
static struct step with_operands_known(struct step step, const struct knowledge *known)
{
    unsigned class = BPF_CLASS(step.code);
    unsigned writes = step_writes(&step);
    bool is_store = class == BPF_STX && BPF_MODE(step.code) == BPF_MEM;
    bool has_second =
        (is_arithmetic(&step) ? BPF_OP(step.code) != BPF_END : step_is_jump(&step)) && BPF_SRC(step.code) == BPF_X;
    if (has_second || is_store || class == BPF_LDX)
        step.from = known->originals[step.from];
    if (is_store || class == BPF_ST || (step_is_jump(&step) && !writes))
        step.to = known->originals[step.to];
    uint64_t value = known->values[step.from];
    bool fits = (int64_t)value == (int32_t)value || (has_second && !is_wide(&step));
    if ((has_second || is_store) && is_constant(known, step.from) && fits) {
        step.code = is_store ? BPF_ST | BPF_MEM | BPF_SIZE(step.code) : step.code & ~BPF_X;
        step.from = 0;
        step.value = (int32_t)value;
    }
    return step;
}

static struct step simplified(struct step step, const struct knowledge *known, uint64_t memory)
{
    step = with_operands_known(step, known);
    bool has_immediate = BPF_SRC(step.code) == BPF_K;
    bool is_first_known = is_constant(known, step.to);
    uint64_t value = 0;
    if (step_is_jump(&step) && goes_on(&step) && has_immediate && is_first_known)
        return is_taken(&step, known->values[step.to]) ? (struct step){BPF_JMP | BPF_JA, .target = step.target}
                                                       : (struct step){STEP_NONE};
    if (is_arithmetic(&step) && (has_immediate || is_constant(known, step.from)) &&
        (is_first_known || BPF_OP(step.code) == BPF_MOV) &&
        calculate(&step, known->values[step.to], has_immediate ? (uint64_t)step.value : known->values[step.from],
                  &value))
        return (struct step){STEP_WIDE_LOAD, step.to, .value = (int64_t)value};
    if (step.code == STEP_WIDE_LOAD && !step.from && (uint64_t)step.value == memory)
        return (struct step){BPF_ALU64 | BPF_MOV | BPF_X, step.to, REGISTER_MEMORY};
    bool adds_nothing = step.code == (BPF_ALU64 + BPF_ADD + BPF_K) && !step.value;
    bool is_same = step.code == (BPF_ALU64 | BPF_MOV | BPF_X) && known->originals[step.to] == step.from;
    return adds_nothing || is_same ? (struct step){STEP_NONE} : step;
}

/* A move from r10 is no plain copy, since it adds its offset. */
static void learn(struct knowledge *known, const struct step *step)
{
    unsigned writes = step_writes(step);
    known->constants &= ~writes;
    for (unsigned each = 0; each < REGISTER_COUNT && writes; each++)
        if ((writes >> each | writes >> known->originals[each]) & 1)
            known->originals[each] = each;
    if (step->code == STEP_WIDE_LOAD && !step->from) {
        known->constants |= writes;
        known->values[step->to] = step->value;
    } else if (step->code == (BPF_ALU64 | BPF_MOV | BPF_X) && step->from != BPF_REG_10) {
        known->originals[step->to] = step->from;
    }
}

/* Returns whether `known` has changed. */
static bool meet(struct knowledge *known, const struct knowledge *other)
{
    bool has_changed = !known->is_reached;
    if (!known->is_reached)
        *known = *other;
    for (unsigned each = 0; each < REGISTER_COUNT; each++) {
        if (is_constant(known, each) && (!is_constant(other, each) || known->values[each] != other->values[each])) {
            known->constants &= ~(1U << each);
            has_changed = true;
        }
        if (known->originals[each] != each && known->originals[each] != other->originals[each]) {
            known->originals[each] = each;
            has_changed = true;
        }
    }
    return has_changed;
}

/* One pass from first to last, which leaves in `results` what each step has become. `at` has what is known at the
 * targets of jumps. Returns false if a jump backward has changed that. */
static bool pass_forward(const struct steps *steps, uint64_t memory, struct knowledge **at, struct step *results)
{
    struct knowledge known = {.is_reached = true};
    for (unsigned each = 0; each < REGISTER_COUNT; each++)
        known.originals[each] = each;
    bool is_settled = true;
    for (size_t index = 0; index < steps->count; index++) {
        if (at[index] && known.is_reached)
            meet(at[index], &known);
        if (at[index])
            known = *at[index];
        struct step *result = &results[index];
        *result = known.is_reached ? simplified(steps->items[index], &known, memory) : (struct step){0};
        if (step_is_jump(result) && meet(at[result->target], &known) && result->target <= index)
            is_settled = false;
        learn(&known, result);
        known.is_reached &= goes_on(result);
    }
    return is_settled;
}

static void propagate(struct steps *steps, uint64_t memory, struct arena *arena)
{
    struct knowledge **at = ARENA_ARRAY(arena, struct knowledge *, steps->count);
    struct step *results = ARENA_ARRAY(arena, struct step, steps->count);
    VECTOR_EACH(step, steps)
        if (step_is_jump(step) && !at[step->target])
            at[step->target] = ARENA_NEW(arena, struct knowledge);
    while (!pass_forward(steps, memory, at, results))
        continue;
    for (size_t index = 0; index < steps->count; index++)
        steps->items[index] = results[index];
}

static bool is_useless(const struct step *step, unsigned live)
{
    bool only_sets = is_arithmetic(step) || BPF_CLASS(step->code) <= BPF_LDX;
    return only_sets && !(step_writes(step) & live);
}

const unsigned *fold_find_live(const struct steps *steps, struct arena *arena)
{
    unsigned *after = ARENA_ARRAY(arena, unsigned, steps->count);
    unsigned *before = ARENA_ARRAY(arena, unsigned, steps->count + 1);
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (size_t index = steps->count; index-- > 0;) {
            const struct step *step = &steps->items[index];
            unsigned live = (goes_on(step) ? before[index + 1] : 0) | (step_is_jump(step) ? before[step->target] : 0);
            after[index] = live;
            if (!is_useless(step, live))
                live = (live & ~step_writes(step)) | step_reads(step);
            has_changed |= live != before[index];
            before[index] = live;
        }
    }
    return after;
}

static void sweep(struct steps *steps, struct arena *arena)
{
    const unsigned *live = fold_find_live(steps, arena);
    uint32_t *remaining = ARENA_ARRAY(arena, uint32_t, steps->count + 1); /* from each on */
    for (size_t index = steps->count; index-- > 0;) {
        struct step *step = &steps->items[index];
        bool goes_nowhere =
            step_is_jump(step) && step->target > index && remaining[step->target] == remaining[index + 1];
        if (goes_nowhere || is_useless(step, live[index]))
            step->code = STEP_NONE;
        remaining[index] = remaining[index + 1] + (step->code != STEP_NONE);
    }
    size_t kept = 0;
    VECTOR_EACH(step, steps) {
        if (step_is_jump(step))
            step->target = remaining[0] - remaining[step->target];
        if (step->code != STEP_NONE)
            steps->items[kept++] = *step;
    }
    steps->count = kept;
}

void fold_steps(struct steps *steps, uint64_t memory)
{
    for (size_t round = 0, count = 0; round < ROUNDS && count != steps->count; round++) {
        SCOPED(arena_free) struct arena arena = {0};
        count = steps->count;
        propagate(steps, memory, &arena);
        sweep(steps, &arena);
    }
}
