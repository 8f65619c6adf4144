#include "arch/x86_64/code/liveness.h"

#include "arch/x86_64/code/decode.h"

enum { MOST_INSTRUCTIONS = 128 };

enum use { UNUSED, READ, OVERWRITTEN };

struct search {
    uint64_t places[MOST_INSTRUCTIONS];
    size_t count;
};

static bool is_r10(ZydisRegister name)
{
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) == ZYDIS_REGISTER_R10;
}

static enum use find_use(const struct x86_instruction *instruction)
{
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_SYSCALL || !x86_decode_operands(instruction, operands))
        return READ;
    enum use use = UNUSED;
    for (const ZydisDecodedOperand *each = operands; each < operands + instruction->decoded.operand_count; each++) {
        if (each->type == ZYDIS_OPERAND_TYPE_MEMORY && (is_r10(each->mem.base) || is_r10(each->mem.index)))
            return READ;
        if (each->type != ZYDIS_OPERAND_TYPE_REGISTER || !is_r10(each->reg.value))
            continue;
        if (each->actions != ZYDIS_OPERAND_ACTION_WRITE || each->size < 32)
            return READ;
        use = OVERWRITTEN;
    }
    return use;
}

/* False if there is no room for it. */
static bool reach(struct search *search, uint64_t address)
{
    for (size_t index = 0; index < search->count; index++)
        if (search->places[index] == address)
            return true;
    if (search->count == MOST_INSTRUCTIONS)
        return false;
    search->places[search->count++] = address;
    return true;
}

/* A compiler that knows a callee may keep r10 across the call, so the search goes on after one. */
bool x86_is_r10_dead(const struct elf_image *image, uint64_t address)
{
    struct search search = {{address}, 1};
    for (size_t index = 0; index < search.count; index++) {
        uint8_t bytes[X86_LONGEST];
        uint64_t place = search.places[index];
        struct x86_instruction instruction;
        if (!x86_decode(bytes, elf_image_read(image, place, bytes, sizeof bytes), place, &instruction))
            return false;
        enum use use = find_use(&instruction);
        if (use == READ || instruction.flow == X86_JUMPS_INDIRECTLY)
            return false;
        if (use == OVERWRITTEN || instruction.flow == X86_RETURNS || instruction.flow == X86_STOPS)
            continue;
        if (instruction.flow != X86_JUMPS && !reach(&search, place + instruction.decoded.length))
            return false;
        if (instruction.flow != X86_GOES_ON && !reach(&search, instruction.target))
            return false;
    }
    return true;
}
