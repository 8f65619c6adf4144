#include "engine/process/optimize/fold.h"

/* A value that was made more blocks ago than this is made again, which is cheaper than keeping it. */
enum { FURTHEST_REUSE = 200 };

#define WIDE(operation) (BPF_ALU64 | (operation))

struct step *fold_add(struct folder *folder, enum step_kind kind, uint8_t code, const struct term *operands,
                      size_t count)
{
    struct step *step = ARENA_NEW(folder->arena, struct step);
    *step = (struct step){kind, code, .block = folder->block, .bounds = BOUNDS_UNKNOWN};
    step->operands = (struct terms){ARENA_ARRAY(folder->arena, struct term, count), count, count};
    for (size_t index = 0; index < count; index++) {
        step->operands.items[index] = operands[index];
        if (term_is_of(operands[index], STEP_FRAME) && (index || (kind != STEP_LOAD && kind != STEP_STORE)))
            operands[index].step->has_escaped = true;
    }
    VECTOR_PUSH(folder->arena, &folder->block->steps, step);
    folder->step_count++;
    return step;
}

static unsigned count_low_zeroes(uint64_t value)
{
    return value ? __builtin_ctzll(value) : 64;
}

/* The bits that may be set. */
static uint64_t bits_of(struct bounds bounds)
{
    return bounds.most && bounds.low_zeroes < 64
               ? UINT64_MAX >> __builtin_clzll(bounds.most) & UINT64_MAX << bounds.low_zeroes
               : 0;
}

static struct bounds bounds_of_sum(struct bounds first, struct bounds second)
{
    struct bounds sum = {UINT64_MAX, smaller(first.low_zeroes, second.low_zeroes), -1};
    if (first.most + second.most >= first.most)
        sum.most = first.most + second.most;
    if (sum.most <= INT64_MAX)
        sum.above_scratch = first.above_scratch >= 0 ? first.above_scratch : second.above_scratch;
    sum.is_outside_memory = first.is_outside_memory || second.is_outside_memory;
    return sum;
}

/* The gate and the rest of the shared file lie near the linear memory. Code may index a little below that. */
struct bounds fold_bounds(const struct folder *folder, struct term term)
{
    uint64_t distance = term.addend - folder->surroundings->memory;
    struct bounds bounds = {term.addend, count_low_zeroes(term.addend), -1};
    bounds.is_outside_memory = is_displacement(distance) && !is_displacement(term.addend) &&
                               distance + PAGE_BYTES >= folder->surroundings->memory_size + PAGE_BYTES;
    if (!term.step)
        return bounds;
    bounds = bounds_of_sum(term.step->bounds, bounds);
    if (bounds.above_scratch >= 0)
        bounds.above_scratch += (int64_t)term.addend;
    return bounds;
}

static struct bounds bounds_of(const struct folder *folder, uint8_t code, struct term left, struct term right)
{
    struct bounds first = fold_bounds(folder, left);
    struct bounds second = fold_bounds(folder, right);
    struct bounds result = BOUNDS_UNKNOWN;
    unsigned shift = right.addend % (is_wide(code) ? 64 : 32);
    unsigned operation = BPF_OP(code);
    if (operation == BPF_ADD && is_wide(code)) {
        result = bounds_of_sum(first, second);
    } else if (operation == BPF_AND) {
        result.most = smaller(smaller(first.most, second.most), bits_of(first) & bits_of(second));
        result.low_zeroes = larger(first.low_zeroes, second.low_zeroes);
    } else if (operation == BPF_OR || operation == BPF_XOR) {
        result.most = bits_of(first) | bits_of(second);
        result.low_zeroes = smaller(first.low_zeroes, second.low_zeroes);
    } else if (operation == BPF_MUL) {
        result.most = __builtin_mul_overflow(first.most, second.most, &result.most) ? UINT64_MAX : result.most;
        result.low_zeroes = smaller(first.low_zeroes + second.low_zeroes, 64);
    } else if (operation == BPF_LSH && !right.step) {
        result.most = first.most <= UINT64_MAX >> shift ? first.most << shift : UINT64_MAX;
        result.low_zeroes = smaller(first.low_zeroes + shift, 64);
    } else if (operation == BPF_RSH && !right.step) {
        result.most = first.most >> shift;
    } else if (operation == BPF_MOD || operation == BPF_DIV || operation == BPF_RSH) {
        result.most = first.most;
    }
    result.most = smaller(result.most, is_wide(code) ? UINT64_MAX : UINT32_MAX);
    return result;
}

static bool is_available(const struct folder *folder, const struct step *step)
{
    const struct block *block = folder->block;
    if (block->index - step->block->index > FURTHEST_REUSE)
        return false;
    while (block->index > step->block->index)
        block = block->dominator;
    return block == step->block;
}

static struct term make(struct folder *folder, uint8_t code, struct term first, struct term second)
{
    const uint64_t key[] = {code, (uintptr_t)first.step, first.addend, (uintptr_t)second.step, second.addend};
    struct step **made = (struct step **)table_slot(&folder->made, folder->arena, key, sizeof key);
    if (!*made || !is_available(folder, *made)) {
        *made = fold_add(folder, STEP_ARITHMETIC, code, (const struct term[]){first, second}, 2);
        (*made)->bounds = bounds_of(folder, code, first, second);
    }
    return (struct term){*made};
}

static uint64_t calculate(uint8_t code, uint64_t first, uint64_t second)
{
    uint64_t mask = is_wide(code) ? UINT64_MAX : UINT32_MAX;
    unsigned shift = second % (is_wide(code) ? 64 : 32);
    int64_t extended = is_wide(code) ? (int64_t)first : (int32_t)first;
    first &= mask;
    second &= mask;
    const uint64_t results[] = {
        [BPF_ADD >> 4] = first + second,
        [BPF_SUB >> 4] = first - second,
        [BPF_MUL >> 4] = first * second,
        [BPF_DIV >> 4] = second ? first / second : 0,
        [BPF_MOD >> 4] = second ? first % second : first,
        [BPF_OR >> 4] = first | second,
        [BPF_AND >> 4] = first & second,
        [BPF_XOR >> 4] = first ^ second,
        [BPF_LSH >> 4] = first << shift,
        [BPF_RSH >> 4] = first >> shift,
        [BPF_ARSH >> 4] = extended >> shift,
        [BPF_END >> 4] = __builtin_bswap64(first),
    };
    return results[BPF_OP(code) >> 4] & mask;
}

static struct term with_addend(struct folder *folder, struct step *step, uint64_t addend)
{
    if (!step || is_displacement(addend) || is_displacement(addend - folder->surroundings->memory))
        return (struct term){step, addend};
    return make(folder, WIDE(BPF_ADD), (struct term){step}, term_constant(addend));
}

struct term fold_offset(struct folder *folder, struct term term, int64_t offset)
{
    return with_addend(folder, term.step, term.addend + offset);
}

static struct term fold_sum(struct folder *folder, struct term first, struct term second)
{
    struct step *step = first.step ?: second.step;
    if (first.step && second.step)
        step = make(folder, WIDE(BPF_ADD), (struct term){first.step}, (struct term){second.step}).step;
    return with_addend(folder, step, first.addend + second.addend);
}

static struct term fold_difference(struct folder *folder, struct term first, struct term second)
{
    if (first.step == second.step || !second.step)
        return with_addend(folder, second.step ? NULL : first.step, first.addend - second.addend);
    return make(folder, WIDE(BPF_SUB), first, second);
}

static bool is_shift_by(struct term term, uint8_t operation, uint64_t count)
{
    return term_is_of(term, STEP_ARITHMETIC) && !term.addend && term.step->code == WIDE(operation) &&
           term_equals(term.step->operands.items[1], term_constant(count));
}

/* Of all 64 bits. This is where the masks go that only the kernel's verifier needs. */
static struct term fold_with_constant(struct folder *folder, uint8_t operation, struct term term, uint64_t constant)
{
    uint64_t bits = bits_of(fold_bounds(folder, term));
    bool is_power = constant && !(constant & (constant - 1));
    if (operation == BPF_AND && (!(bits & constant) || !(bits & ~constant)))
        return bits & constant ? term : term_constant(0);
    if ((operation == BPF_MUL || operation == BPF_DIV) && is_power)
        return fold_with_constant(folder, operation == BPF_MUL ? BPF_LSH : BPF_RSH, term, count_low_zeroes(constant));
    if (operation == BPF_MOD && is_power)
        return fold_with_constant(folder, BPF_AND, term, constant - 1);
    if (!constant && operation != BPF_END)
        return operation == BPF_MUL || operation == BPF_DIV ? term_constant(0) : term;
    if (operation == BPF_ARSH && bits <= INT64_MAX)
        return fold_with_constant(folder, BPF_RSH, term, constant);
    if (operation == BPF_RSH && is_shift_by(term, BPF_LSH, constant))
        return fold_with_constant(folder, BPF_AND, term.step->operands.items[0], UINT64_MAX >> constant % 64);
    return make(folder, WIDE(operation), term, term_constant(constant));
}

struct term fold_truncate(struct folder *folder, struct term term, unsigned size)
{
    return fold_arithmetic(folder, WIDE(BPF_AND), term, term_constant(UINT64_MAX >> (64 - 8 * size)));
}

static bool is_commutative(uint8_t operation)
{
    return operation == BPF_ADD || operation == BPF_MUL || operation == BPF_AND || operation == BPF_OR ||
           operation == BPF_XOR;
}

struct term fold_arithmetic(struct folder *folder, uint8_t code, struct term first, struct term second)
{
    uint8_t operation = BPF_OP(code);
    if (!first.step && !second.step)
        return term_constant(calculate(code, first.addend, second.addend));
    if (!first.step && is_commutative(operation))
        return fold_arithmetic(folder, code, second, first);
    if (!is_wide(code) && operation == BPF_AND && !second.step)
        return fold_with_constant(folder, BPF_AND, first, (uint32_t)second.addend);
    if (!is_wide(code))
        return make(folder, code, first, second);
    if (operation == BPF_ADD || operation == BPF_SUB)
        return (operation == BPF_ADD ? fold_sum : fold_difference)(folder, first, second);
    if (operation == BPF_XOR && term_equals(first, second))
        return term_constant(0);
    return second.step ? make(folder, code, first, second)
                       : fold_with_constant(folder, operation, first, second.addend);
}

struct term fold_phi(struct folder *folder, const struct term *operands, size_t count)
{
    struct bounds bounds = {0, 64, INT64_MAX, true};
    bool are_same = true;
    for (const struct term *each = operands; each < operands + count; each++) {
        struct bounds its = fold_bounds(folder, *each);
        are_same &= term_equals(*each, *operands);
        bounds.most = larger(bounds.most, its.most);
        bounds.low_zeroes = smaller(bounds.low_zeroes, its.low_zeroes);
        bounds.above_scratch = its.above_scratch < bounds.above_scratch ? its.above_scratch : bounds.above_scratch;
        bounds.is_outside_memory &= its.is_outside_memory || term_equals(*each, term_constant(0));
    }
    if (are_same)
        return *operands;
    struct step *phi = fold_add(folder, STEP_PHI, 0, operands, count);
    phi->bounds = bounds;
    return (struct term){phi};
}

/* The values that a term may have, in the order in which a comparison sees them. */
struct span {
    uint64_t least, most;
};

static struct span span_of(const struct folder *folder, uint8_t code, struct term term)
{
    unsigned operation = BPF_OP(code);
    bool is_signed = operation == BPF_JSGT || operation == BPF_JSGE || operation == BPF_JSLT || operation == BPF_JSLE;
    uint64_t mask = is_wide(code) ? UINT64_MAX : UINT32_MAX;
    uint64_t sign = is_signed ? mask / 2 + 1 : 0;
    if (!term.step)
        return (struct span){(term.addend & mask) ^ sign, (term.addend & mask) ^ sign};
    uint64_t most = fold_bounds(folder, term).most;
    return most <= mask / 2 ? (struct span){term.addend ^ sign, most ^ sign} : (struct span){0, mask};
}

static enum outcome outcome_of(bool must_hold, bool must_fail)
{
    return must_hold ? OUTCOME_HOLDS : must_fail ? OUTCOME_FAILS : OUTCOME_UNKNOWN;
}

enum outcome fold_comparison(const struct folder *folder, uint8_t code, struct term first, struct term second)
{
    struct span left = span_of(folder, code, first);
    struct span right = span_of(folder, code, second);
    bool is_constant = !first.step && !second.step;
    bool is_same = term_equals(first, second) || (is_constant && left.least == right.least);
    bool is_less = left.most < right.least;
    bool is_greater = left.least > right.most;
    switch (BPF_OP(code)) {
    case BPF_JEQ:
        return outcome_of(is_same, is_less || is_greater);
    case BPF_JNE:
        return outcome_of(is_less || is_greater, is_same);
    case BPF_JSET:
        return outcome_of(is_constant && left.least & right.least, is_constant);
    case BPF_JGT:
    case BPF_JSGT:
        return outcome_of(is_greater, left.most <= right.least);
    case BPF_JGE:
    case BPF_JSGE:
        return outcome_of(left.least >= right.most, is_less);
    case BPF_JLT:
    case BPF_JSLT:
        return outcome_of(is_less, left.least >= right.most);
    default:
        return outcome_of(left.most <= right.least, is_greater);
    }
}
