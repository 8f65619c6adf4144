/* The programs that the kernel calls at the entry to one of its own functions, and at the return. */
#include "probe/kernel/firing.h"

static long (*const helper_argument)(void *context, u32 index, u64 *value) = (void *)183;
static long (*const helper_result)(void *context, u64 *value) = (void *)184;

/* fentry and fexit. Such a program is bound to one function, and so to one probe. */
int rt_on_function_entry(const u64 *context)
{
    u64 scratch = claim_if_running(RT_CONSTANT(dispatch), RT_FIRING_KERNEL_STACK);
    if (!scratch)
        return 0;
    struct rt_scratch *state = rt_scratch(scratch);
    set_arguments(state, 0, 0);
#pragma unroll
    for (unsigned index = 0; index < RT_ARGUMENTS; index++)
        if (RT_CONSTANT(argument_count) > index)
            helper_argument((void *)context, index, &state->arguments[index]);
    return run(scratch, (void *)context);
}

int rt_on_function_return(const u64 *context)
{
    u64 scratch = claim_if_running(RT_CONSTANT(dispatch), RT_FIRING_KERNEL_STACK);
    if (!scratch)
        return 0;
    struct rt_scratch *state = rt_scratch(scratch);
    set_arguments(state, 0, 0);
    if (RT_CONSTANT(argument_count) > 1)
        helper_result((void *)context, &state->arguments[1]);
    return run(scratch, (void *)context);
}

/* Kprobes of either kind. One program serves any number, and the cookie says which probe fired. */
int rt_on_kprobe_entry(const struct kernel_registers *registers)
{
    u64 scratch = claim_if_running(helper_cookie((void *)registers), RT_FIRING_KERNEL_STACK | RT_FIRING_EXACT_STACK);
    if (!scratch)
        return 0;
    struct rt_scratch *state = rt_scratch(scratch);
    set_arguments(state, 0, 0);
#pragma unroll
    for (unsigned index = 0; index < ARGUMENT_REGISTERS; index++)
        if (RT_CONSTANT(argument_count) > index)
            state->arguments[index] = kernel_register(registers, register_of_argument(index));
    if (RT_CONSTANT(argument_count) > ARGUMENT_REGISTERS)
        helper_read_kernel(&state->arguments[ARGUMENT_REGISTERS], sizeof(u64) * (RT_ARGUMENTS - ARGUMENT_REGISTERS),
                           kernel_register(registers, REGISTER_SP) + STACK_ARGUMENTS_OFFSET);
    return run(scratch, (void *)registers);
}

int rt_on_kprobe_return(const struct kernel_registers *registers)
{
    u64 scratch = claim_if_running(helper_cookie((void *)registers), RT_FIRING_KERNEL_STACK | RT_FIRING_EXACT_STACK);
    if (!scratch)
        return 0;
    set_arguments(rt_scratch(scratch), 0, kernel_register(registers, REGISTER_RESULT));
    return run(scratch, (void *)registers);
}
