#include "image/code/file_instruction.h"

bool file_instruction_decode(struct elf_image *image, uint64_t address, struct machine_instruction *out)
{
    uint8_t code[LONGEST_INSTRUCTION];
    return decoder_decode(code, elf_image_read(image, address, code, sizeof code), address, out);
}

uint64_t file_instruction_stub_slot(struct elf_image *image, uint64_t address)
{
    struct machine_instruction jump;
    if (!file_instruction_decode(image, address, &jump))
        return 0;
    if (jump.operation == MACHINE_BRANCH_TARGET_MARK && !file_instruction_decode(image, address + jump.length, &jump))
        return 0;

    struct machine_operand slot;
    bool is_stub =
        jump.flow == CONTROL_JUMPS_INDIRECTLY && decoder_jump_operand(&jump, &slot) && slot.base == REGISTER_PC;
    return is_stub ? jump.address + slot.displacement : 0;
}
