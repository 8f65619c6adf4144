/* Runs the steps of probe/site_values.h. */
#include "probe/source/float_steps.h"

u64 rt_signed_divide(s64 left, s64 right);

struct reading {
    u64 scratch, step, depth;
    u64 to, start, end; /* the bytes that are wanted; none if it is the address */
    u64 piece_start, piece_end;
    u64 label; /* for a fault */
    u64 address;
};

RT_INLINE u64 *stacked(const struct reading *state, u64 below_top)
{
    return rt_aligned(rt_work(state->scratch) + (state->depth - 1 - below_top) % RT_STEP_STACK * sizeof(u64));
}

__attribute__((noinline)) u64 rt_combine_words(u64 operation, u64 left, u64 right)
{
    switch (operation) {
    case RT_STEP_ADD:
        return left + right;
    case RT_STEP_SUBTRACT:
        return left - right;
    case RT_STEP_MULTIPLY:
        return left * right;
    case RT_STEP_DIVIDE:
        return right ? rt_signed_divide((s64)left, (s64)right) : 0;
    case RT_STEP_UNSIGNED_DIVIDE:
        return right ? left / right : 0;
    case RT_STEP_UNSIGNED_REMAINDER:
        return right ? left % right : 0;
    case RT_STEP_AND:
        return left & right;
    case RT_STEP_OR:
        return left | right;
    case RT_STEP_XOR:
        return left ^ right;
    case RT_STEP_SHIFT_LEFT:
        return right < 64 ? left << right : 0;
    case RT_STEP_SHIFT_RIGHT:
        return right < 64 ? left >> right : 0;
    case RT_STEP_SIGNED_SHIFT_RIGHT:
        return (s64)left >> rt_min(right, 63);
    case RT_STEP_EQUAL:
        return left == right;
    default:
        return (s64)left < (s64)right;
    }
}

RT_INLINE u64 extend(u64 word, u64 size, bool is_signed)
{
    u64 unused = (64 - 8 * size) & 63;
    return is_signed ? (u64)((s64)(word << unused) >> unused) : word << unused >> unused;
}

RT_INLINE u64 word_to_push(const struct reading *state, const struct rt_step *step)
{
    switch (step->operation) {
    case RT_STEP_CONSTANT:
        return step->operand;
    case RT_STEP_REGISTER:
        return rt_scratch(state->scratch)->registers[step->start & 31] + step->operand;
    case RT_STEP_VECTOR:
        return rt_vector_word(state->scratch, step->operand, state->label);
    case RT_STEP_THREAD_POINTER:
        return rt_thread_pointer(state->scratch) ?: rt_fail(state->scratch, RT_FAULT_BAD_ADDRESS, 0);
    default:
        return *stacked(state, step->operand);
    }
}

RT_INLINE void take_piece(struct reading *state, bool is_in_memory)
{
    u64 first = state->start > state->piece_start ? state->start : state->piece_start;
    u64 size = rt_min(state->end, state->piece_end) - first;
    u64 to = state->to + (first - state->start);
    u64 *top = stacked(state, 0);
    if (!state->to && is_in_memory && !state->piece_start)
        state->address = *top;
    else if (!state->to)
        rt_fail(state->scratch, RT_FAULT_NO_ADDRESS, state->label);
    else if (is_in_memory)
        rt_read_userland(state->scratch, to, *top, first - state->piece_start, size);
    else
        helper_copy(rt_at(to), rt_bounded(size), (const u8 *)top + (first - state->piece_start) % sizeof(u64));
}

__attribute__((noinline)) u64 rt_float_step(u64 scratch, u64 operation, u64 size, u64 left, u64 right)
{
    return float_step(operation, size, left, right, &rt_scratch(scratch)->word);
}

RT_INLINE u64 compute_float(const struct reading *state, const struct rt_step *step, u64 top)
{
    if (!rt_float_step(state->scratch, step->operation, step->operand, *stacked(state, 0), top))
        return rt_fail(state->scratch, RT_FAULT_OPTIMISED_OUT, state->label);
    return rt_scratch(state->scratch)->word;
}

RT_INLINE void compute(struct reading *state, const struct rt_step *step)
{
    u64 operation = step->operation;
    u64 top = *stacked(state, 0);
    if (operation <= RT_STEP_PICK) {
        top = word_to_push(state, step);
        state->depth++;
    } else if (operation == RT_STEP_LOAD) {
        top = rt_user_word(state->scratch, top, rt_min(step->operand, sizeof(u64)));
    } else if (operation <= RT_STEP_SIGN_EXTEND) {
        top = extend(top, step->operand, operation == RT_STEP_SIGN_EXTEND);
    } else if (operation <= RT_STEP_TRUNCATE || operation >= RT_STEP_FLOAT_ADD) {
        state->depth -= operation >= RT_STEP_FLOAT_ADD;
        top = compute_float(state, step, top);
    } else {
        state->depth--;
        if (operation == RT_STEP_PUT)
            *stacked(state, step->operand) = top;
        if (operation == RT_STEP_BRANCH && top)
            state->step += (step->skip - 1) * sizeof *step;
        if (operation <= RT_STEP_BRANCH)
            return;
        if (!top && operation >= RT_STEP_DIVIDE && operation <= RT_STEP_UNSIGNED_REMAINDER)
            rt_fail(state->scratch, RT_FAULT_OPTIMISED_OUT, state->label);
        top = rt_combine_words(operation, *stacked(state, 0), top);
    }
    *stacked(state, 0) = top;
}

/* Returns whether to go on. */
__attribute__((noinline)) u64 rt_run_step(u64 scratch)
{
    struct reading *state = rt_outer_loop_state(scratch);
    const struct rt_step *step = rt_aligned(state->step);
    u64 operation = step->operation;
    state->step += sizeof *step;
    if (operation == RT_STEP_END)
        return false;
    if (operation == RT_STEP_LOST)
        return rt_fail(scratch, RT_FAULT_OPTIMISED_OUT, state->label);
    if (operation == RT_STEP_PIECE) {
        state->piece_start = step->start;
        state->piece_end = step->start + step->operand;
        if (state->to && (state->piece_end <= state->start || state->piece_start >= state->end))
            state->step += (step->skip - 1) * sizeof *step;
    } else if (operation <= RT_STEP_IN_WORD) {
        take_piece(state, operation == RT_STEP_IN_MEMORY);
    } else {
        compute(state, step);
    }
    return !rt_scratch(scratch)->fault;
}

RT_LOOP(run_step, struct reading)
{
    return rt_run_step(state->scratch);
}

/* Kernels allow calls to nest only eight deep, so this is part of its callers. With `to` 0, gives the address. */
RT_INLINE u64 run_steps(u64 scratch, u64 steps, u64 label, u64 to, u64 start, u64 size)
{
    struct reading *state = rt_outer_loop_state(scratch);
    *state = (struct reading){scratch, steps, 0, to, start, start + size, .label = label};
    if (!steps)
        return rt_fail(scratch, RT_FAULT_OPTIMISED_OUT, label);
    rt_repeat(RT_MOST_STEPS, run_step, state);
    return state->address;
}

/* `index` is that of one of the program's source values. */
u64 rt_site_read(u64 scratch, u64 to, u64 index, u64 start, u64 size)
{
    const struct rt_site *site = rt_at(rt_scratch(scratch)->site);
    u64 steps = site->values ? *(const u32 *)rt_at(site->values + index * sizeof(u32)) : 0;
    return run_steps(scratch, steps, RT_FUNCTION_ARGUMENTS + index, to, start, size);
}

__attribute__((noinline)) u64 rt_locate_argument(u64 scratch, u64 table, u64 index)
{
    const struct rt_located_argument *argument = rt_at(table + index * sizeof *argument);
    u64 to = scratch + offsetof(struct rt_scratch, arguments) + index * sizeof(u64);
    u64 *value = rt_aligned(to);
    *value = 0;
    if (argument->steps && !rt_scratch(scratch)->fault)
        run_steps(scratch, argument->steps, index, to, argument->start, argument->size);
    *value = extend(*value, argument->size, argument->is_signed);
    return 0;
}
