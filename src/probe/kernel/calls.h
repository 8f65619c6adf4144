/* What the programs on sys_enter and sys_exit share. The first argument of both is the thread's saved registers. */
#pragma once

#include "probe/kernel/firing.h"
#include "probe/sources.h"

#define THREAD_INFO(type, task, member)                                                                                \
    (*(const type *)((const u8 *)(task) + RT_OFFSET(task_struct, thread_info) + RT_OFFSET(thread_info, member)))

/* A 32-bit call has other numbers, and a 64-bit process can make one too. */
RT_INLINE bool is_compatible_call(void)
{
    return THREAD_INFO(u32, helper_typed_task(), status) & THREAD_STATUS_COMPATIBLE_CALL;
}

/* For the mark, see struct engine_setup. */
RT_INLINE u64 claim_for_call(u64 registers, u64 probe)
{
    if (!RT_CONSTANT(call_mark))
        return claim_if_running(probe, RT_FIRING_KERNEL_STACK);
    u64 stack_pointer = kernel_word(registers + KERNEL_REGISTERS_SP);
    if ((kernel_word(registers + KERNEL_REGISTERS_CALL_MARK) ^ stack_pointer) == RT_CONSTANT(call_mark))
        return 0;
    u64 scratch = claim_if_running(probe, RT_FIRING_KERNEL_STACK);
    if (!scratch)
        return 0;
    if (RT_CONSTANT(follows_goroutines))
        stack_pointer = rt_stack_position(scratch, stack_pointer, kernel_word(registers + KERNEL_REGISTERS_GOROUTINE));
    rt_scratch(scratch)->stack_pointer = stack_pointer;
    return scratch;
}

/* The row of the current call in the table of this program's probe, or NULL if it has none. */
RT_INLINE const struct rt_listed_call *listed_call(u32 number)
{
    if (number >= RT_SYSCALLS)
        return 0;
    const struct rt_listed_call *call = rt_at(RT_CONSTANT(source_detail) + number * sizeof *call);
    return call->handle && !is_compatible_call() ? call : 0;
}

/* `which` counts from RT_OPERAND_FIRST. */
RT_INLINE u64 call_operand(u64 registers, u64 which)
{
    struct kernel_registers saved = {0};
    helper_read_kernel(&saved, KERNEL_REGISTERS_CALL_NUMBER, registers);
#pragma unroll
    for (unsigned index = 0; index < ARGUMENT_REGISTERS; index++) {
        u64 value = kernel_register(&saved, register_of_system_call_argument(index));
        RT_PIN(value);
        if (which == RT_OPERAND_FIRST + index)
            return value;
    }
    return 0;
}
