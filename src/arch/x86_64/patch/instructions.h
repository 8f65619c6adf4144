/* Questions about the instructions in a code map. */
#pragma once

#include "arch/x86_64/code/decode.h"
#include "engine/process/patch/code_map.h"

static inline bool code_map_decode(const struct code_map *map, uint64_t address, struct x86_instruction *out)
{
    return address >= map->start && address < map->end &&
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
