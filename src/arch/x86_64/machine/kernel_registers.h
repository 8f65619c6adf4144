/* The kernel's struct pt_regs, and the flags in it. This header is compiled to BPF. */
#pragma once

#include "machine/registers.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MACHINE_INLINE static inline __attribute__((always_inline))

struct kernel_registers {
    uint64_t r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi, orig_rax, rip, cs, flags, rsp, ss;
};

/* Offsets, for registers that can only be read through a helper. A system call's arguments lie before its number. For
 * the mark, see struct engine_setup. */
enum {
    KERNEL_REGISTERS_CALL_NUMBER = offsetof(struct kernel_registers, orig_rax),
    KERNEL_REGISTERS_PC = offsetof(struct kernel_registers, rip),
    KERNEL_REGISTERS_SP = offsetof(struct kernel_registers, rsp),
    KERNEL_REGISTERS_GOROUTINE = offsetof(struct kernel_registers, r14),
    KERNEL_REGISTERS_CALL_MARK = offsetof(struct kernel_registers, r15),
};

#define THREAD_POINTER_OFFSET RT_OFFSET(thread_struct, fsbase)

/* TS_COMPAT in thread_info.status, SYSCALL_WORK_SECCOMP in thread_info.syscall_work, and the numbers of a few calls. */
enum {
    THREAD_STATUS_COMPATIBLE_CALL = 2,
    THREAD_WORK_SECCOMP = 1,
    NATIVE_CALL_EXECVE = 59,
    COMPATIBLE_CALL_EXECVE = 11,
    NATIVE_CALL_FUTEX = 202,
    COMPATIBLE_CALL_FUTEX = 240,
    COMPATIBLE_CALL_FUTEX_TIME64 = 422,
    CALL_FUTEX_WAITV = 449,
    CALL_FUTEX_WAIT = 455,
};

MACHINE_INLINE bool kernel_registers_are_of_process(const struct kernel_registers *registers)
{
    return registers->cs & 3;
}

/* `which` must be a constant, since the verifier allows only fixed offsets into a program's context. */
MACHINE_INLINE uint64_t kernel_register(const struct kernel_registers *from, enum machine_register which)
{
    switch (which) {
    case X86_RAX:
        return from->rax;
    case X86_RCX:
        return from->rcx;
    case X86_RDX:
        return from->rdx;
    case X86_RBX:
        return from->rbx;
    case X86_RSP:
        return from->rsp;
    case X86_RBP:
        return from->rbp;
    case X86_RSI:
        return from->rsi;
    case X86_RDI:
        return from->rdi;
    case X86_R8:
        return from->r8;
    case X86_R9:
        return from->r9;
    case X86_R10:
        return from->r10;
    case X86_R11:
        return from->r11;
    case X86_R12:
        return from->r12;
    case X86_R13:
        return from->r13;
    case X86_R14:
        return from->r14;
    case X86_R15:
        return from->r15;
    case REGISTER_PC:
        return from->rip;
    case REGISTER_FLAGS:
        return from->flags;
    default:
        return 0;
    }
}

/* Which register a word of the structure holds. Our BPF has no constant data, so the table is packed into a number. */
MACHINE_INLINE enum machine_register register_at_word(uint64_t index)
{
#define WORD_OF(member) (offsetof(struct kernel_registers, member) / sizeof(uint64_t))
#define ENTRY(member, which) ((uint64_t)(which) << 4 * WORD_OF(member))
    const uint64_t general = ENTRY(r15, X86_R15) | ENTRY(r14, X86_R14) | ENTRY(r13, X86_R13) | ENTRY(r12, X86_R12) |
                             ENTRY(rbp, X86_RBP) | ENTRY(rbx, X86_RBX) | ENTRY(r11, X86_R11) | ENTRY(r10, X86_R10) |
                             ENTRY(r9, X86_R9) | ENTRY(r8, X86_R8) | ENTRY(rax, X86_RAX) | ENTRY(rcx, X86_RCX) |
                             ENTRY(rdx, X86_RDX) | ENTRY(rsi, X86_RSI) | ENTRY(rdi, X86_RDI);
    if (index <= WORD_OF(rdi))
        return general >> 4 * index & 15;
    return index == WORD_OF(rip)     ? REGISTER_PC
           : index == WORD_OF(flags) ? REGISTER_FLAGS
           : index == WORD_OF(rsp)   ? REGISTER_SP
                                     : REGISTER_ZERO;
#undef ENTRY
#undef WORD_OF
}

/* `code` is the low four bits of a conditional jump's opcode: three pick a test, and the lowest inverts it. */
MACHINE_INLINE bool flags_meet_condition(uint64_t flags, uint64_t code)
{
    enum { CARRY = 0, PARITY = 2, ZERO = 6, SIGN = 7, OVERFLOW = 11 };
    uint64_t carry = flags >> CARRY & 1;
    uint64_t zero = flags >> ZERO & 1;
    uint64_t sign = flags >> SIGN & 1;
    uint64_t overflow = flags >> OVERFLOW & 1;
    uint64_t less = sign ^ overflow;
    uint64_t tests = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 | (flags >> PARITY & 1) << 5 |
                     less << 6 | (less | zero) << 7;
    return (tests >> (code >> 1 & 7) ^ code) & 1;
}
