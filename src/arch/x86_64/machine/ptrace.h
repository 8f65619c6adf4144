/* What a tracer must know of the processor to look at a thread that it has stopped, and to send it elsewhere. */
#pragma once

#include "machine/code.h"
#include "machine/thread_registers.h"

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/types.h>

/* Both set errno when they fail. */
static inline bool thread_get_registers(pid_t thread, struct user_regs_struct *out)
{
    return ptrace(PTRACE_GETREGS, thread, NULL, out) == 0;
}

static inline bool thread_set_registers(pid_t thread, const struct user_regs_struct *registers)
{
    return ptrace(PTRACE_SETREGS, thread, NULL, registers) == 0;
}

/* False for a thread that is running 32-bit code. */
static inline bool thread_is_native(const struct user_regs_struct *registers)
{
    enum { CODE_SEGMENT_64_BIT = 0x33 };
    return registers->cs == CODE_SEGMENT_64_BIT;
}

static inline void thread_set_result(struct user_regs_struct *registers, int64_t result)
{
    registers->rax = result;
}

static inline void thread_set_system_call_argument(struct user_regs_struct *registers, unsigned index, uint64_t value)
{
    *thread_register(registers, register_of_system_call_argument(index)) = value;
}

/* Whether it is stopped before or inside its system call, which so has no result yet. */
static inline bool thread_awaits_result(const struct user_regs_struct *registers)
{
    return thread_system_call(registers) >= 0 && thread_result(registers) == -ENOSYS;
}

/* The kernel's own results, which it turns into a restart or into EINTR on the way back to the program. A tracer sees
 * them, and may set them. */
enum { RESTART_SYS = 512, RESTART_NO_HANDLER = 514, RESTART_BLOCK = 516 };

/* Whether it is in a system call that will be restarted: it then goes on SYSTEM_CALL_LENGTH before its PC. */
static inline bool thread_will_restart(const struct user_regs_struct *registers)
{
    uint64_t code = -registers->rax;
    return thread_system_call(registers) >= 0 &&
           ((code >= RESTART_SYS && code <= RESTART_NO_HANDLER) || code == RESTART_BLOCK);
}

/* False for `int $0x80`, whose calls have other numbers and registers. */
static inline bool is_native_system_call(const uint8_t instruction[SYSTEM_CALL_LENGTH])
{
    return instruction[0] == 0x0f && instruction[1] == 0x05;
}

/* Of the byte after a system call instruction. */
static inline bool is_return_after_system_call(uint8_t next)
{
    return next == 0xc3;
}

enum { NUMBERED_CALL_LENGTH = 7 };

/* From the bytes that end with a system call instruction: its number, if the instruction before loads that; or -1. */
static inline int64_t number_of_system_call(const uint8_t code[NUMBERED_CALL_LENGTH])
{
    return code[0] == 0xb8 && !code[3] && !code[4] && is_native_system_call(code + 5) ? code[1] | code[2] << 8 : -1;
}

static inline void thread_set_system_call(struct user_regs_struct *registers, int64_t number)
{
    registers->orig_rax = number;
}

typedef uint8_t breakpoint_instruction;
enum { BREAKPOINT_INSTRUCTION = 0xcc };

/* For a thread that has stopped at a breakpoint: the address of that. */
static inline uint64_t thread_breakpoint_address(const struct user_regs_struct *registers)
{
    return registers->rip - sizeof(breakpoint_instruction);
}

/* Whether the thread has left the function at whose first instruction it had the registers `at_entry`. */
static inline bool thread_has_returned(const struct user_regs_struct *registers,
                                       const struct user_regs_struct *at_entry)
{
    return registers->rsp > at_entry->rsp;
}
