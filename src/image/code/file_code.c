#include "image/code/file_code.h"

bool file_code_decode(struct elf_image *image, uint64_t address, struct x86_instruction *out)
{
    uint8_t code[X86_LONGEST];
    return x86_decode(code, elf_image_read(image, address, code, sizeof code), address, out);
}

uint64_t file_code_stub_slot(struct elf_image *image, uint64_t address)
{
    struct x86_instruction jump;
    if (!file_code_decode(image, address, &jump))
        return 0;
    if (jump.decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64 &&
        !file_code_decode(image, address + jump.decoded.length, &jump))
        return 0;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    struct machine_operand slot;
    bool is_stub = jump.flow == X86_JUMPS_INDIRECTLY && x86_decode_operands(&jump, operands) &&
                   x86_convert_operand(&jump, operands, &slot) && slot.base == REGISTER_PC;
    return is_stub ? jump.address + slot.displacement : 0;
}
