/* Implements arch/decoder.h with the x86-64 decoder in decode.h. */
#include "arch/decoder.h"

#include "arch/x86_64/code/decode.h"

#include <string.h>

_Static_assert((int)LONGEST_INSTRUCTION == X86_LONGEST && (int)INSTRUCTION_TEXT_SIZE == X86_TEXT_SIZE &&
                   MOST_NAMED_ADDRESSES >= ZYDIS_MAX_OPERAND_COUNT_VISIBLE,
               "the callers' buffers must be large enough");

static enum machine_operation operation_of(const ZydisDecodedInstruction *decoded)
{
    enum { VECTOR_OF_SYSTEM_CALLS = 0x80 };
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return MACHINE_CALL;
    case ZYDIS_MNEMONIC_SYSCALL:
        return MACHINE_SYSTEM_CALL;
    case ZYDIS_MNEMONIC_INT:
        return decoded->raw.imm[0].value.u == VECTOR_OF_SYSTEM_CALLS ? MACHINE_32_BIT_SYSTEM_CALL : MACHINE_OTHER;
    case ZYDIS_MNEMONIC_NOP:
        return MACHINE_NOP;
    case ZYDIS_MNEMONIC_ENDBR64:
        return MACHINE_BRANCH_TARGET_MARK;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_LEAVE:
        return MACHINE_POP;
    case ZYDIS_MNEMONIC_UD2:
        return MACHINE_COMPILER_TRAP;
    case ZYDIS_MNEMONIC_PAUSE:
        return MACHINE_SPIN_HINT;
    default:
        return MACHINE_OTHER;
    }
}

static bool is_usual(const ZydisDecodedInstruction *decoded)
{
    if (decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY || decoded->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT)
        return true;
    switch (decoded->opcode) {
    case 0x6c ... 0x6f: /* ins, outs */
    case 0x8c:          /* mov from a segment register */
    case 0x8e:          /* mov to one */
    case 0x9b:          /* fwait */
    case 0x9e ... 0xa3: /* sahf, lahf, mov with an absolute address */
    case 0xac ... 0xad: /* lods */
    case 0xc8:          /* enter */
    case 0xca ... 0xcb: /* far ret */
    case 0xcf:          /* iret */
    case 0xd7:          /* xlat */
    case 0xe0 ... 0xe2: /* loop */
    case 0xe4 ... 0xe7: /* in, out */
    case 0xec ... 0xef: /* in, out */
    case 0xf1:          /* int1 */
    case 0xf5:          /* cmc */
    case 0xfa ... 0xfb: /* cli, sti */
        return false;
    default:
        return true;
    }
}

bool decoder_decode(const void *bytes, size_t length, uint64_t address, struct machine_instruction *out)
{
    static const enum control_flow flows[] = {
        [X86_GOES_ON] = CONTROL_GOES_ON,
        [X86_RETURNS] = CONTROL_RETURNS,
        [X86_JUMPS] = CONTROL_JUMPS,
        [X86_BRANCHES] = CONTROL_BRANCHES,
        [X86_BRANCHES_OTHER] = CONTROL_BRANCHES_OTHER,
        [X86_JUMPS_INDIRECTLY] = CONTROL_JUMPS_INDIRECTLY,
        [X86_STOPS] = CONTROL_STOPS,
    };
    struct x86_instruction full;
    if (!x86_decode(bytes, length, address, &full))
        return false;
    out->address = address;
    out->target = full.target;
    out->flow = flows[full.flow];
    out->operation = operation_of(&full.decoded);
    out->length = full.decoded.length;
    out->condition_code = full.decoded.opcode & 0x0f;
    out->is_usual = is_usual(&full.decoded);
    /* A copy of a constant size needs no call. */
    if (length >= sizeof out->code)
        memcpy(out->code, bytes, sizeof out->code);
    else
        memcpy(memset(out->code, 0, sizeof out->code), bytes, length);
    return true;
}

void decoder_work_apart(void (*work)(void *context), void *context)
{
    x86_work_apart(work, context);
}

uint8_t decoder_opposite_condition(uint8_t condition_code)
{
    return condition_code ^ 1;
}

/* The bytes after the instruction are passed too, since the cache is not used for fewer than eight. */
static bool decode_again(const struct machine_instruction *instruction, struct x86_instruction *out)
{
    return x86_decode(instruction->code, sizeof instruction->code, instruction->address, out);
}

static bool decode_with_operands(const struct machine_instruction *instruction, struct x86_instruction *out,
                                 ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT])
{
    return decode_again(instruction, out) && x86_decode_operands(out, operands);
}

void decoder_format(const struct machine_instruction *instruction, char text[INSTRUCTION_TEXT_SIZE])
{
    struct x86_instruction full;
    if (decode_again(instruction, &full))
        x86_format(&full, text);
    else
        memcpy(text, "(bad)", sizeof "(bad)");
}

size_t decoder_named_addresses(const struct machine_instruction *instruction, uint64_t out[MOST_NAMED_ADDRESSES])
{
    struct x86_instruction full;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!decode_with_operands(instruction, &full, operands))
        return 0;
    size_t count = 0;
    for (const ZydisDecodedOperand *each = operands; each < operands + full.decoded.operand_count_visible; each++) {
        ZyanU64 address = each->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? each->imm.value.u : 0;
        if (each->type == ZYDIS_OPERAND_TYPE_MEMORY && each->mem.base == ZYDIS_REGISTER_NONE)
            address = each->mem.disp.value;
        ZydisCalcAbsoluteAddress(&full.decoded, each, full.address, &address);
        if (address)
            out[count++] = address;
    }
    return count;
}

bool decoder_jump_operand(const struct machine_instruction *jump, struct machine_operand *out)
{
    struct x86_instruction full;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    return decode_with_operands(jump, &full, operands) && x86_convert_operand(&full, operands, out);
}

bool decoder_adds_register_to(const struct machine_instruction *instruction, enum machine_register sum)
{
    struct x86_instruction full;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    return decode_with_operands(instruction, &full, operands) && full.decoded.mnemonic == ZYDIS_MNEMONIC_ADD &&
           operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER && operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[0].reg.value == (ZydisRegister)(ZYDIS_REGISTER_RAX + sum);
}

static bool reads_general_register(const struct x86_instruction *instruction, const ZydisDecodedOperand *operands)
{
    struct machine_operand general;
    for (size_t index = 0; index < instruction->decoded.operand_count; index++)
        if ((operands[index].actions & ZYDIS_OPERAND_ACTION_MASK_READ) &&
            x86_convert_operand(instruction, &operands[index], &general))
            return true;
    return false;
}

/* Such an instruction may store below the stack pointer. It may also fill a general register from vector registers
 * alone, since the function then had no use for the value that was there. */
static bool is_harmless_vector_instruction(const struct x86_instruction *instruction)
{
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (instruction->decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
        !x86_decode_operands(instruction, operands))
        return false;
    for (size_t index = 0; index < instruction->decoded.operand_count; index++) {
        const ZydisDecodedOperand *operand = &operands[index];
        struct machine_operand general;
        if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            if (operand->mem.base != ZYDIS_REGISTER_RSP || operand->mem.index || operand->mem.disp.value >= 0)
                return false;
        } else if (x86_convert_operand(instruction, operand, &general) &&
                   reads_general_register(instruction, operands)) {
            return false;
        }
    }
    return true;
}

/* Kernels refuse to probe instructions with a VEX or EVEX prefix, or mistake them for branches. */
bool decoder_defers_entry(const struct machine_instruction *instruction)
{
    struct x86_instruction full;
    return decode_again(instruction, &full) && is_harmless_vector_instruction(&full);
}

static int register_number(const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return -1;
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 ? (int)(whole - ZYDIS_REGISTER_RAX) : -1;
}

static bool survives_calls(int number)
{
    ZydisRegister name = ZYDIS_REGISTER_RAX + number;
    return name == ZYDIS_REGISTER_RBX || name == ZYDIS_REGISTER_RBP || name >= ZYDIS_REGISTER_R12;
}

static bool find_memory_operand(const struct machine_instruction *instruction, ZydisDecodedOperandMem *out)
{
    struct x86_instruction full;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!decode_with_operands(instruction, &full, operands))
        return false;
    for (size_t index = 0; index < full.decoded.operand_count_visible; index++) {
        if (operands[index].type == ZYDIS_OPERAND_TYPE_MEMORY) {
            *out = operands[index].mem;
            return true;
        }
    }
    return false;
}

bool decoder_uses_stack_at(const struct machine_instruction *instruction, int64_t offset)
{
    ZydisDecodedOperandMem memory;
    return find_memory_operand(instruction, &memory) && memory.base == ZYDIS_REGISTER_RSP &&
           memory.disp.value == offset;
}

bool decoder_thread_offset(const struct machine_instruction *instruction, int64_t *offset)
{
    ZydisDecodedOperandMem memory;
    if (!find_memory_operand(instruction, &memory) || memory.segment != ZYDIS_REGISTER_FS)
        return false;
    if (memory.base == ZYDIS_REGISTER_NONE)
        *offset = memory.disp.value;
    return true;
}

struct register_effect decoder_effect_on(const struct machine_instruction *instruction, enum machine_register wanted)
{
    struct x86_instruction full;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!decode_with_operands(instruction, &full, operands))
        return (struct register_effect){EFFECT_UNKNOWN};
    ZydisMnemonic mnemonic = full.decoded.mnemonic;
    bool is_written = (mnemonic == ZYDIS_MNEMONIC_CALL && !survives_calls(wanted)) ||
                      ((mnemonic == ZYDIS_MNEMONIC_SYSCALL || mnemonic == ZYDIS_MNEMONIC_INT) && wanted == X86_RAX);
    for (size_t index = 0; index < full.decoded.operand_count; index++)
        is_written |= register_number(&operands[index]) == (int)wanted &&
                      operands[index].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    if (!is_written)
        return (struct register_effect){EFFECT_NONE};
    bool is_whole = full.decoded.operand_width >= 32;
    if (is_whole && mnemonic == ZYDIS_MNEMONIC_XOR && register_number(&operands[1]) == (int)wanted)
        return (struct register_effect){EFFECT_SETS_CONSTANT, 0};
    if (is_whole && mnemonic == ZYDIS_MNEMONIC_MOV && operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return (struct register_effect){EFFECT_SETS_CONSTANT, (int32_t)operands[1].imm.value.s};
    if (is_whole && mnemonic == ZYDIS_MNEMONIC_MOV && register_number(&operands[1]) >= 0)
        return (struct register_effect){EFFECT_COPIES, register_number(&operands[1])};
    return (struct register_effect){EFFECT_UNKNOWN};
}
