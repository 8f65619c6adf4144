/* The general registers, and what the calling conventions use each for. Code outside arch/ knows them only by those
 * uses. This header is compiled both to BPF and natively. */
#pragma once

/* As instructions encode them. The last three are ours. */
enum machine_register {
    X86_RAX,
    X86_RCX,
    X86_RDX,
    X86_RBX,
    X86_RSP,
    X86_RBP,
    X86_RSI,
    X86_RDI,
    X86_R8,
    X86_R9,
    X86_R10,
    X86_R11,
    X86_R12,
    X86_R13,
    X86_R14,
    X86_R15,
    REGISTER_PC,
    REGISTER_ZERO, /* always reads as 0 */
    REGISTER_FLAGS,
};

enum {
    GENERAL_REGISTERS = REGISTER_PC,
    REGISTER_SP = X86_RSP,
    REGISTER_FP = X86_RBP,
    REGISTER_RESULT = X86_RAX,
    REGISTER_SECOND_RESULT = X86_RDX,
    REGISTER_CALL_NUMBER = X86_RAX, /* of a system call */
    REGISTER_GOROUTINE = X86_R14,   /* in Go code */
};

/* The bytes below the stack pointer that a function may use without moving it. */
enum { RED_ZONE = 128 };

/* A function's further arguments lie on the stack, from this far above the stack pointer at its entry. */
enum { ARGUMENT_REGISTERS = 6, STACK_ARGUMENTS_OFFSET = 8 };

/* These two are meant for a constant `index`, and so fold away. */
static inline __attribute__((always_inline)) enum machine_register register_of_argument(unsigned index)
{
    return index == 0   ? X86_RDI
           : index == 1 ? X86_RSI
           : index == 2 ? X86_RDX
           : index == 3 ? X86_RCX
           : index == 4 ? X86_R8
                        : X86_R9;
}

static inline __attribute__((always_inline)) enum machine_register register_of_system_call_argument(unsigned index)
{
    return index == 3 ? X86_R10 : register_of_argument(index);
}

enum { GO_ARGUMENT_REGISTERS = 9, GO_VECTOR_ARGUMENTS = 15, VECTOR_REGISTERS = 16 };

/* Go's results come back in the same. */
static inline __attribute__((always_inline)) enum machine_register register_of_go_argument(unsigned index)
{
    return index == 0   ? X86_RAX
           : index == 1 ? X86_RBX
           : index == 2 ? X86_RCX
           : index == 3 ? X86_RDI
           : index == 4 ? X86_RSI
                        : (enum machine_register)(X86_R8 + index - 5);
}

/* As DWARF numbers them. */
enum dwarf_register {
    DWARF_RAX,
    DWARF_RDX,
    DWARF_RCX,
    DWARF_RBX,
    DWARF_RSI,
    DWARF_RDI,
    DWARF_FP,
    DWARF_SP,
    DWARF_PC = 16,
    DWARF_REGISTERS,
};

enum { DWARF_FIRST_VECTOR = DWARF_REGISTERS };

/* A register that callees save, and from which some code finds its frame when it has realigned the stack. */
enum { DWARF_SECOND_FP = DWARF_RBX };
/* REGISTER_GOROUTINE, which C's callees save. */
enum { DWARF_GOROUTINE = 14 };
