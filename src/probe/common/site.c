/* Probes at an instruction: whether one fires, and its arguments. The thread's registers are in the scratch area. */
#include "probe/runtime.h"

#include "machine/kernel_registers.h"

/* A word of the thread's memory. One that cannot be read is a fault of the firing. */
u64 rt_user_word(u64 scratch, u64 address, u64 size)
{
    struct rt_scratch *state = rt_scratch(scratch);
    state->word = 0;
    if (!rt_read_user(scratch + offsetof(struct rt_scratch, word), address, size))
        rt_fail(scratch, RT_FAULT_BAD_ADDRESS, address);
    return state->word;
}

u64 rt_operand(u64 scratch, u64 site, u64 index)
{
    const struct rt_scratch *state = rt_scratch(scratch);
    const struct rt_operand *operand = rt_at(site + sizeof(struct rt_site) + index * sizeof *operand);
    u64 value = state->registers[operand->base & 31] + state->registers[operand->index & 31] * operand->scale +
                operand->displacement;
    if (operand->in_memory)
        value = rt_user_word(scratch, value, rt_min(operand->size, 8));
    u64 unused = (64 - 8 * operand->size) & 63;
    value = value >> (operand->shift & 8) << unused;
    return operand->is_signed ? (u64)((s64)value >> unused) : value >> unused;
}

/* For a site that has a condition. */
u64 rt_site_applies(u64 scratch, u64 offset)
{
    const struct rt_scratch *state = rt_scratch(scratch);
    const struct rt_site *site = rt_at(offset);
    if (RT_CONSTANT(lock_calls) && site->condition == RT_IF_LOCK_EVENT)
        return rt_lock_site_applies(scratch, offset);
    if (site->condition == RT_NEVER)
        return false;
    if (site->condition == RT_IF_FLAGS)
        return flags_meet_condition(state->registers[REGISTER_FLAGS], site->condition_code);
    u64 function = state->registers[REGISTER_PC] - site->function_offset;
    return rt_operand(scratch, offset, 0) - function >= site->function_size;
}

struct gathering {
    u64 scratch, site;
};

RT_INLINE void set_argument(u64 scratch, u64 index, u64 value)
{
    *(u64 *)rt_at(scratch + offsetof(struct rt_scratch, arguments) + 8 * index) = value;
}

RT_LOOP(gather_operand, struct gathering)
{
    const struct rt_site *site = rt_at(state->site);
    set_argument(state->scratch, index,
                 index < site->operand_count ? rt_operand(state->scratch, state->site, index) : 0);
    return true;
}

__attribute__((noinline)) u64 rt_marker_arguments(u64 scratch, u64 offset)
{
    struct gathering *gathering = rt_outer_loop_state(scratch);
    *gathering = (struct gathering){scratch, offset};
    rt_repeat(RT_CONSTANT(argument_count), gather_operand, gathering);
    return 0;
}

/* Go's results start with arg1, and may be in as many registers as its arguments. */
RT_INLINE void go_arguments(u64 scratch, const struct rt_site *site)
{
    struct rt_scratch *state = rt_scratch(scratch);
    u64 first = site->role == RT_ROLE_RETURN;
    u64 in_registers = site->convention == RT_CONVENTION_GO ? first + GO_ARGUMENT_REGISTERS : first;
    u64 count = rt_min(RT_CONSTANT(argument_count), RT_FUNCTION_ARGUMENTS);
    u64 stack = state->registers[REGISTER_SP] + STACK_ARGUMENTS_OFFSET;
#pragma unroll
    for (unsigned index = 0; index < GO_ARGUMENT_REGISTERS; index++)
        set_argument(scratch, first + index, state->registers[register_of_go_argument(index)]);
    if (count > in_registers && !rt_read_user(scratch + offsetof(struct rt_scratch, arguments) + 8 * in_registers,
                                              stack, 8 * (count - in_registers)))
        rt_fail(scratch, RT_FAULT_BAD_ADDRESS, stack);
}

RT_COLD u64 rt_unusual_arguments(u64 scratch, u64 offset)
{
    const struct rt_site *site = rt_at(offset);
    if (site->convention != RT_CONVENTION_LOCATED) {
        go_arguments(scratch, site);
    } else {
#pragma unroll
        for (unsigned index = 0; index < RT_FUNCTION_ARGUMENTS; index++)
            if (index < RT_CONSTANT(argument_count))
                rt_locate_argument(scratch, site->arguments, index);
    }
    if (site->role == RT_ROLE_RETURN)
        rt_scratch(scratch)->arguments[0] = site->function_offset;
    return 0;
}

/* The program uses the first `argument_count`. */
u64 rt_site_arguments(u64 scratch, u64 offset)
{
    struct rt_scratch *state = rt_scratch(scratch);
    const struct rt_site *site = rt_at(offset);
    u64 count = RT_CONSTANT(argument_count);
    u64 *arguments = state->arguments;
    if (RT_CONSTANT(has_markers) && site->role == RT_ROLE_MARKER) {
        rt_marker_arguments(scratch, offset);
    } else if (RT_CONSTANT(has_conventions) && site->convention != RT_CONVENTION_C) {
        rt_unusual_arguments(scratch, offset);
    } else if (site->role == RT_ROLE_RETURN) {
        arguments[0] = site->function_offset;
#pragma unroll
        for (unsigned index = 1; index < RT_FUNCTION_ARGUMENTS; index++)
            if (index < RT_CONSTANT(argument_count))
                arguments[index] =
                    index < 3 ? state->registers[index == 1 ? REGISTER_RESULT : REGISTER_SECOND_RESULT] : 0;
    } else {
#pragma unroll
        for (unsigned index = 0; index < ARGUMENT_REGISTERS; index++)
            if (index < RT_CONSTANT(argument_count))
                arguments[index] = state->registers[register_of_argument(index)];
        u64 stack = state->registers[REGISTER_SP] + STACK_ARGUMENTS_OFFSET;
        if (count > ARGUMENT_REGISTERS &&
            !rt_read_user(scratch + offsetof(struct rt_scratch, arguments[ARGUMENT_REGISTERS]), stack,
                          8 * (count - ARGUMENT_REGISTERS)))
            rt_fail(scratch, RT_FAULT_BAD_ADDRESS, stack);
    }
    return 0;
}
