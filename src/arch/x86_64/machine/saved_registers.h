/* Where the kernel saves a thread's registers: on its way into the kernel, and for a signal handler. This header is
 * compiled both to BPF and natively. */
#pragma once

#include "machine/registers.h"

#include <stdint.h>

/* As the kernel's struct pt_regs. */
struct kernel_saved_registers {
    uint64_t r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi, orig_rax, rip, cs, eflags, rsp;
};

/* As mcontext_t. */
struct signal_saved_registers {
    uint64_t r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip;
};

/* How far above the stack pointer those lie when a signal handler has returned. */
enum { SIGNAL_REGISTERS_OFFSET = 40 };

#define SAVED_WORD(layout, name) (__builtin_offsetof(struct layout, name) / sizeof(uint64_t))

enum {
    KERNEL_WORD_OF_PC = SAVED_WORD(kernel_saved_registers, rip),
    KERNEL_WORD_OF_SP = SAVED_WORD(kernel_saved_registers, rsp),
    SIGNAL_WORD_OF_PC = SAVED_WORD(signal_saved_registers, rip),
    SIGNAL_WORD_OF_SP = SAVED_WORD(signal_saved_registers, rsp),
    SIGNAL_WORD_OF_FP = SAVED_WORD(signal_saved_registers, rbp),
    SIGNAL_WORD_OF_SECOND_FP = SAVED_WORD(signal_saved_registers, rbx),
    SIGNAL_WORD_OF_GOROUTINE = SAVED_WORD(signal_saved_registers, r14),
};

/* Probes have no constant data, so a table by DWARF's numbers is packed into a word, four bits for each register. */
#define PACKED_WORD(layout, name, number) ((uint64_t)(SAVED_WORD(layout, name) & 15) << 4 * (number))
#define PACKED_WORDS(layout)                                                                                           \
    (PACKED_WORD(layout, rax, DWARF_RAX) | PACKED_WORD(layout, rdx, DWARF_RDX) | PACKED_WORD(layout, rcx, DWARF_RCX) | \
     PACKED_WORD(layout, rbx, DWARF_RBX) | PACKED_WORD(layout, rsi, DWARF_RSI) | PACKED_WORD(layout, rdi, DWARF_RDI) | \
     PACKED_WORD(layout, rbp, DWARF_FP) | PACKED_WORD(layout, r8, 8) | PACKED_WORD(layout, r9, 9) |                    \
     PACKED_WORD(layout, r10, 10) | PACKED_WORD(layout, r11, 11) | PACKED_WORD(layout, r12, 12) |                      \
     PACKED_WORD(layout, r13, 13) | PACKED_WORD(layout, r14, 14) | PACKED_WORD(layout, r15, 15))

/* These two take DWARF's number of a general register other than the stack pointer. */
static inline uint64_t kernel_word_of_register(uint64_t number)
{
    return PACKED_WORDS(kernel_saved_registers) >> 4 * (number & 15) & 15;
}

static inline uint64_t signal_word_of_register(uint64_t number)
{
    return PACKED_WORDS(signal_saved_registers) >> 4 * (number & 15) & 15;
}
