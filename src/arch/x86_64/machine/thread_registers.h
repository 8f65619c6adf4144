/* The registers of a stopped thread, as ptrace and cores give them. */
#pragma once

#include "machine/registers.h"

#include <stdint.h>
#include <sys/user.h>

static inline unsigned long long *thread_register(struct user_regs_struct *registers, enum machine_register which)
{
    unsigned long long *const places[] = {
        [X86_RAX] = &registers->rax, [X86_RCX] = &registers->rcx,     [X86_RDX] = &registers->rdx,
        [X86_RBX] = &registers->rbx, [X86_RSP] = &registers->rsp,     [X86_RBP] = &registers->rbp,
        [X86_RSI] = &registers->rsi, [X86_RDI] = &registers->rdi,     [X86_R8] = &registers->r8,
        [X86_R9] = &registers->r9,   [X86_R10] = &registers->r10,     [X86_R11] = &registers->r11,
        [X86_R12] = &registers->r12, [X86_R13] = &registers->r13,     [X86_R14] = &registers->r14,
        [X86_R15] = &registers->r15, [REGISTER_PC] = &registers->rip, [REGISTER_FLAGS] = &registers->eflags,
    };
    return places[which];
}

static inline uint64_t thread_pc(const struct user_regs_struct *registers)
{
    return registers->rip;
}

static inline void thread_set_pc(struct user_regs_struct *registers, uint64_t address)
{
    registers->rip = address;
}

static inline uint64_t thread_sp(const struct user_regs_struct *registers)
{
    return registers->rsp;
}

/* The address of its thread-local storage, which with glibc and musl is that of its control block. */
static inline uint64_t thread_pointer(const struct user_regs_struct *registers)
{
    return registers->fs_base;
}

/* The number of the system call that it is in, or -1. */
static inline int64_t thread_system_call(const struct user_regs_struct *registers)
{
    return (int64_t)registers->orig_rax;
}

static inline uint64_t thread_system_call_argument(const struct user_regs_struct *registers, unsigned index)
{
    return *thread_register((struct user_regs_struct *)registers, register_of_system_call_argument(index));
}

/* Of a function or a system call. */
static inline int64_t thread_result(const struct user_regs_struct *registers)
{
    return (int64_t)registers->rax;
}
