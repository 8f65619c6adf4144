/* Probes that fire at a few system calls, and what can be said of the call that a thread is in. */
#include "probe/kernel/calls.h"

enum { CURRENT_DIRECTORY = -100 };

RT_INLINE u64 operand(u64 registers, u64 which, u64 result)
{
    return which == RT_OPERAND_NONE                ? 0
           : which == RT_OPERAND_RESULT            ? result
           : which == RT_OPERAND_CURRENT_DIRECTORY ? (u64)CURRENT_DIRECTORY
                                                   : call_operand(registers, which);
}

RT_INLINE int fire(const u64 *arguments, u32 number, u64 result)
{
    const struct rt_listed_call *call = listed_call(number);
    u64 scratch = call ? claim_for_call(arguments[0], RT_CONSTANT(dispatch)) : 0;
    if (!scratch)
        return 0;
    struct rt_scratch *state = rt_scratch(scratch);
    struct kernel_registers *registers = (struct kernel_registers *)state->registers;
    helper_read_kernel(registers, KERNEL_REGISTERS_CALL_NUMBER, arguments[0]);
#pragma unroll
    for (unsigned index = 0; index < ARGUMENT_REGISTERS; index++)
        state->arguments[index] = kernel_register(registers, register_of_system_call_argument(index));
    state->arguments[6] = result;
    state->arguments[7] = number;
    state->arguments[8] = (int)operand(arguments[0], call->handle, result);
    state->arguments[9] = operand(arguments[0], call->path, result);
    return run(scratch, (void *)arguments);
}

int rt_on_listed_entry(const u64 *arguments)
{
    return fire(arguments, arguments[1], 0);
}

int rt_on_listed_return(const u64 *arguments)
{
    return fire(arguments, kernel_word(arguments[0] + KERNEL_REGISTERS_CALL_NUMBER), arguments[1]);
}

/* The operation of the futex() call that a thread is in, or -1. The other calls on futexes only wait, as 0 does. */
u64 rt_futex_operation(u64 scratch, u64 task)
{
    if (!kernel_word(task + RT_OFFSET(task_struct, mm)))
        return -1;
    u64 registers = registers_of(scratch, task);
    u32 number = kernel_int(registers + KERNEL_REGISTERS_CALL_NUMBER);
    u32 status = kernel_int(task + RT_OFFSET(task_struct, thread_info) + RT_OFFSET(thread_info, status));
    if (number == CALL_FUTEX_WAITV || number == CALL_FUTEX_WAIT)
        return 0;
    if (status & THREAD_STATUS_COMPATIBLE_CALL)
        return number == COMPATIBLE_CALL_FUTEX || number == COMPATIBLE_CALL_FUTEX_TIME64 ? 0 : (u64)-1;
    return number == NATIVE_CALL_FUTEX ? (u32)call_operand(registers, RT_OPERAND_SECOND) : (u64)-1;
}
