/* Probes at an instruction: whether one fires, and its arguments. The thread's registers are in the frame. */
#include "runtime/runtime.h"

enum { CARRY = 0, PARITY = 2, ZERO = 6, SIGN = 7, OVERFLOW = 11, ARGUMENT_REGISTERS = 6, FUNCTION_ARGUMENTS = 10 };

/* The low four bits of a jcc opcode: three pick a test, and the lowest inverts it. */
RT_INLINE bool flags_hold(u64 flags, u64 code)
{
    u64 carry = flags >> CARRY & 1;
    u64 zero = flags >> ZERO & 1;
    u64 sign = flags >> SIGN & 1;
    u64 overflow = flags >> OVERFLOW & 1;
    u64 less = sign ^ overflow;
    u64 tests = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 | (flags >> PARITY & 1) << 5 |
                less << 6 | (less | zero) << 7;
    return (tests >> (code >> 1 & 7) ^ code) & 1;
}

/* A word of the thread's memory. One that cannot be read is a fault of the firing. */
u64 rt_user_word(u64 frame, u64 address, u64 size)
{
    struct rt_frame *state = rt_frame(frame);
    state->word = 0;
    if (!rt_read_user(frame + offsetof(struct rt_frame, word), address, size))
        rt_fail(frame, RT_FAULT_BAD_ADDRESS, address);
    return state->word;
}

u64 rt_operand(u64 frame, u64 site, u64 index)
{
    const struct rt_frame *state = rt_frame(frame);
    const struct rt_operand *operand = rt_at(site + sizeof(struct rt_site) + index * sizeof *operand);
    u64 value = state->registers[operand->base & 31] + state->registers[operand->index & 31] * operand->scale +
                operand->displacement;
    if (operand->in_memory)
        value = rt_user_word(frame, value, rt_min(operand->size, 8));
    u64 unused = (64 - 8 * operand->size) & 63;
    value = value >> (operand->shift & 8) << unused;
    return operand->is_signed ? (u64)((s64)value >> unused) : value >> unused;
}

/* For a site that has a condition. */
u64 rt_site_applies(u64 frame, u64 offset)
{
    const struct rt_frame *state = rt_frame(frame);
    const struct rt_site *site = rt_at(offset);
    if (site->condition == RT_IF_FLAGS)
        return flags_hold(state->registers[RT_FLAGS], site->condition_code);
    u64 function = state->registers[RT_RIP] - site->function_offset;
    return rt_operand(frame, offset, 0) - function >= site->function_size;
}

struct gathering {
    u64 frame, site;
};

RT_INLINE void set_argument(u64 frame, u64 index, u64 value)
{
    *(u64 *)rt_at(frame + offsetof(struct rt_frame, arguments) + 8 * index) = value;
}

RT_LOOP(gather_operand, struct gathering)
{
    const struct rt_site *site = rt_at(state->site);
    set_argument(state->frame, index, index < site->operand_count ? rt_operand(state->frame, state->site, index) : 0);
    return true;
}

/* The program uses the first `argument_count`. */
u64 rt_site_arguments(u64 frame, u64 offset)
{
    struct rt_frame *state = rt_frame(frame);
    const struct rt_site *site = rt_at(offset);
    u64 count = RT_CONSTANT(argument_count);
    u64 *arguments = state->arguments;
    if (site->role == RT_ROLE_MARKER) {
        struct gathering *gathering = rt_outer_loop_state(frame);
        *gathering = (struct gathering){frame, offset};
        rt_repeat(count, gather_operand, gathering);
    } else if (site->role == RT_ROLE_RETURN) {
        for (unsigned index = 3; index < FUNCTION_ARGUMENTS; index++)
            arguments[index] = 0;
        arguments[0] = site->function_offset;
        arguments[1] = state->registers[RT_RAX];
        arguments[2] = state->registers[RT_RDX];
    } else {
        arguments[0] = state->registers[RT_RDI];
        arguments[1] = state->registers[RT_RSI];
        arguments[2] = state->registers[RT_RDX];
        arguments[3] = state->registers[RT_RCX];
        arguments[4] = state->registers[RT_R8];
        arguments[5] = state->registers[RT_R9];
        u64 stack = state->registers[RT_RSP] + 8;
        if (count > ARGUMENT_REGISTERS &&
            !rt_read_user(frame + offsetof(struct rt_frame, arguments[ARGUMENT_REGISTERS]), stack,
                          8 * (count - ARGUMENT_REGISTERS)))
            rt_fail(frame, RT_FAULT_BAD_ADDRESS, stack);
    }
    return 0;
}
