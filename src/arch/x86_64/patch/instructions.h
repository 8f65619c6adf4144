/* Questions about the instructions in a code map. */
#pragma once

#include "arch/x86_64/code/decode.h"
#include "engine/process/patch/code_map.h"

static inline bool code_map_decode(const struct code_map *map, uint64_t address, struct x86_instruction *out)
{
    return code_map_has(map, address) &&
           x86_decode(map->bytes + (address - map->start), map->end - address, address, out);
}

/* Whether control can go on to the next instruction. After a call it does, by returning. */
static inline bool instruction_falls_through(const struct x86_instruction *instruction)
{
    return instruction->flow == X86_GOES_ON || instruction->flow == X86_BRANCHES ||
           instruction->flow == X86_BRANCHES_OTHER;
}

/* Whether it is a direct jump, branch or call, so that its `target` means something. */
static inline bool instruction_has_target(const struct x86_instruction *instruction)
{
    return instruction->decoded.raw.imm[0].is_relative;
}

/* Whether it names an address relative to %rip. */
static inline bool instruction_has_reference(const struct x86_instruction *instruction)
{
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    return decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM && decoded->raw.modrm.mod == 0 && decoded->raw.modrm.rm == 5;
}

/* That address. It can be 0, since a library's own header is there. */
static inline uint64_t instruction_reference(const struct x86_instruction *instruction)
{
    return instruction->address + instruction->decoded.length + instruction->decoded.raw.disp.value;
}

/* The stack, the program's own data and the thread's are taken to be there. Go keeps the last in %r14. */
static inline bool instruction_may_fault(const struct code_map *map, const struct x86_instruction *instruction)
{
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_DIV || mnemonic == ZYDIS_MNEMONIC_IDIV ||
        !x86_decode_operands(instruction, operands))
        return true;
    for (size_t index = 0; index < instruction->decoded.operand_count && mnemonic != ZYDIS_MNEMONIC_NOP; index++) {
        const ZydisDecodedOperandMem *memory = &operands[index].mem;
        if (operands[index].type == ZYDIS_OPERAND_TYPE_MEMORY && memory->type == ZYDIS_MEMOP_TYPE_MEM &&
            memory->base != ZYDIS_REGISTER_RSP && memory->base != ZYDIS_REGISTER_RIP &&
            !(map->is_go && memory->base == ZYDIS_REGISTER_R14) && memory->segment != ZYDIS_REGISTER_FS)
            return true;
    }
    return false;
}
