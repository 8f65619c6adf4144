/* The x86 instructions that the kernel's uprobes refuse or get wrong. */
#include "arch/uprobe.h"

#include "arch/x86_64/code/decode.h"

enum { PREFIX_LOCK = 0xf0, PREFIX_ES = 0x26, PREFIX_CS = 0x2e, PREFIX_SS = 0x36, PREFIX_DS = 0x3e };

/* A kernel that accepts a vector instruction may take it for a jump or a nop with the same opcode, and corrupt the
 * process. */
const char *uprobe_obstacle(const uint8_t *code, size_t length)
{
    struct x86_instruction instruction;
    if (!x86_decode(code, length, 0, &instruction))
        return NULL;
    if (instruction.decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
        return "a uprobe is not safe on a vector instruction";
    /* The kernel steps a copy, with the trap flag set. A system call returns into that copy and runs on past its end,
     * and the flag would come back with the others that are pushed. */
    if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_SYSCALL)
        return "a uprobe is not safe on a system call instruction";
    if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_PUSHFQ || instruction.decoded.mnemonic == ZYDIS_MNEMONIC_PUSHF)
        return "a uprobe is not safe on an instruction that saves the flags";
    for (unsigned index = 0; index < instruction.decoded.raw.prefix_count; index++) {
        uint8_t prefix = instruction.decoded.raw.prefixes[index].value;
        if (prefix == PREFIX_LOCK || prefix == PREFIX_ES || prefix == PREFIX_CS || prefix == PREFIX_SS ||
            prefix == PREFIX_DS)
            return "the kernel refuses a uprobe on that instruction";
    }
    return NULL;
}
