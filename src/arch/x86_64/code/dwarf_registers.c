/* Implements arch/dwarf_registers.h for x86-64. */
#include "arch/dwarf_registers.h"

/* From r8 on, DWARF and the instruction set number the registers alike. */
enum dwarf_register dwarf_register_of(enum machine_register which)
{
    static const enum dwarf_register oldest[] = {
        [X86_RAX] = DWARF_RAX, [X86_RCX] = DWARF_RCX, [X86_RDX] = DWARF_RDX, [X86_RBX] = DWARF_RBX,
        [X86_RSP] = DWARF_SP,  [X86_RBP] = DWARF_FP,  [X86_RSI] = DWARF_RSI, [X86_RDI] = DWARF_RDI,
    };
    return which < X86_R8 ? oldest[which] : which == REGISTER_PC ? DWARF_PC : (enum dwarf_register)which;
}

enum machine_register register_of_dwarf(enum dwarf_register number)
{
    enum machine_register which = X86_RAX;
    while (which < REGISTER_PC && dwarf_register_of(which) != number)
        which++;
    return which;
}

const char *dwarf_register_name(enum dwarf_register number)
{
    static const char *const names[DWARF_REGISTERS] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8",
                                                       "r9",  "r10", "r11", "r12", "r13", "r14", "r15", "rip"};
    return names[number];
}

bool dwarf_register_is_preserved(enum dwarf_register number)
{
    return number == DWARF_RBX || number == DWARF_FP ||
           (number >= dwarf_register_of(X86_R12) && number <= dwarf_register_of(X86_R15));
}
