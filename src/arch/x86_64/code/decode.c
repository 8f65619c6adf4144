#include "arch/x86_64/code/decode.h"

#include "base/memory.h"

#include <string.h>

enum { GUESS_BITS = 16, KNOWN_BITS = 11 };

/* What has been decoded before. It is too large for every thread to have one. */
struct cache {
    struct x86_instruction transfers[UINT8_MAX + 1]; /* by opcode */
    uint8_t guesses[1 << GUESS_BITS];
    uint64_t keys[1 << KNOWN_BITS];
    struct x86_instruction known[1 << KNOWN_BITS];
};

static struct cache shared_cache;
static _Thread_local struct cache *cache = &shared_cache;

void x86_work_apart(void (*work)(void *context), void *context)
{
    SCOPED(memory_release) struct cache *own = memory_allocate(1, sizeof *own);
    cache = own;
    work(context);
    cache = &shared_cache;
}

static ZydisDecoder make_decoder(void)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return decoder;
}

static bool tests_flags(const ZydisDecodedInstruction *decoded)
{
    unsigned row = decoded->opcode & 0xf0;
    return decoded->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT ? row == 0x70 : row == 0x80;
}

static enum x86_flow flow_of(const ZydisDecodedInstruction *decoded)
{
    bool is_relative = decoded->raw.imm[0].is_relative;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_RET:
        return X86_RETURNS;
    case ZYDIS_MNEMONIC_JMP:
        return is_relative ? X86_JUMPS : X86_JUMPS_INDIRECTLY;
    case ZYDIS_MNEMONIC_CALL:
        return X86_GOES_ON;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return X86_STOPS;
    default:
        if (!is_relative)
            return X86_GOES_ON;
        return tests_flags(decoded) ? X86_BRANCHES : X86_BRANCHES_OTHER;
    }
}

static bool decode_uncached(const void *bytes, size_t length, struct x86_instruction *out)
{
    ZydisDecoder decoder = make_decoder();
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, &out->context, bytes, length, &out->decoded)))
        return false;
    out->flow = flow_of(&out->decoded);
    return true;
}

/* The size is hidden so that libc does the copy: gcc's own `rep movs` is slow at this size. */
static void copy_instruction(struct x86_instruction *to, const struct x86_instruction *from)
{
    size_t size = sizeof *to;
    __asm__("" : "+r"(size));
    memcpy(to, from, size);
}

/* The opcode of a direct call, jump or branch that has no prefix; or 0. */
static uint8_t transfer_opcode(const uint8_t *code)
{
    if (code[0] == 0x0f)
        return (code[1] & 0xf0) == 0x80 ? code[1] : 0;
    return (code[0] & 0xf0) == 0x70 || code[0] == 0xe8 || code[0] == 0xe9 || code[0] == 0xeb ? code[0] : 0;
}

/* Transfers with the same opcode differ only in their distance. */
static bool decode_transfer(const uint8_t *code, size_t length, uint8_t opcode, struct x86_instruction *out)
{
    struct x86_instruction *known = cache->transfers;
    if (!known[opcode].decoded.length && !decode_uncached(code, length, &known[opcode]))
        return false;
    copy_instruction(out, &known[opcode]);
    int32_t distance = 0;
    memcpy(&distance, code + out->decoded.raw.imm[0].offset, sizeof distance);
    out->decoded.raw.imm[0].value.s = out->decoded.raw.imm[0].size == 8 ? (int8_t)distance : distance;
    return true;
}

/* Most code is a few short instructions over and over, and decoding is most of the cost of an attach. The first three
 * bytes give a guess at the length. If that many bytes once decoded as a whole instruction, the result is reused. */
static bool decode_cached(const void *bytes, size_t length, struct x86_instruction *out)
{
    enum { LONGEST_KEPT = 7 };
    uint8_t *guesses = cache->guesses;
    uint64_t *keys = cache->keys;
    struct x86_instruction *known = cache->known;
    const uint64_t mixer = 0x9e3779b97f4a7c15;
    uint64_t word = 0;
    if (length < sizeof word)
        return decode_uncached(bytes, length, out);
    if (transfer_opcode(bytes))
        return decode_transfer(bytes, length, transfer_opcode(bytes), out);
    memcpy(&word, bytes, sizeof word);
    uint8_t *guess = &guesses[(word & 0xffffff) * mixer >> (64 - GUESS_BITS)];
    uint64_t key = *guess ? word << (64 - 8 * *guess) | *guess : 0;
    size_t place = (key ^ key >> 32) * mixer >> (64 - KNOWN_BITS);
    if (key && keys[place] == key) {
        copy_instruction(out, &known[place]);
        return true;
    }
    if (!decode_uncached(bytes, length, out))
        return false;
    if (out->decoded.length == *guess && !out->decoded.raw.imm[0].is_relative) {
        keys[place] = key;
        copy_instruction(&known[place], out);
    }
    *guess = out->decoded.length <= LONGEST_KEPT ? out->decoded.length : 0;
    return true;
}

bool x86_decode(const void *bytes, size_t length, uint64_t address, struct x86_instruction *out)
{
    if (!decode_cached(bytes, length, out))
        return false;
    out->address = address;
    bool is_direct = out->decoded.raw.imm[0].is_relative;
    out->target = is_direct ? address + out->decoded.length + out->decoded.raw.imm[0].value.u : 0;
    return true;
}

bool x86_decode_operands(const struct x86_instruction *instruction, ZydisDecodedOperand out[ZYDIS_MAX_OPERAND_COUNT])
{
    ZydisDecoder decoder = make_decoder();
    memset(out, 0, ZYDIS_MAX_OPERAND_COUNT * sizeof *out);
    return ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &instruction->context, &instruction->decoded, out,
                                                   ZYDIS_MAX_OPERAND_COUNT));
}

static bool convert_register(ZydisRegister name, struct machine_operand *out)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return false;
    *out = (struct machine_operand){.base = whole - ZYDIS_REGISTER_RAX,
                                    .index = REGISTER_ZERO,
                                    .shift = name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH ? 8 : 0,
                                    .size = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name) / 8};
    return true;
}

static bool number_address_register(ZydisRegister name, uint8_t *number)
{
    if (name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15)
        *number = name - ZYDIS_REGISTER_RAX;
    else if (name == ZYDIS_REGISTER_RIP)
        *number = REGISTER_PC;
    else if (name == ZYDIS_REGISTER_NONE)
        *number = REGISTER_ZERO;
    else
        return false;
    return true;
}

bool x86_convert_operand(const struct x86_instruction *instruction, const ZydisDecodedOperand *operand,
                         struct machine_operand *out)
{
    *out = (struct machine_operand){.base = REGISTER_ZERO, .index = REGISTER_ZERO, .size = sizeof(uint64_t)};
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return convert_register(operand->reg.value, out);
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        out->displacement = operand->imm.value.s;
        return true;
    }
    const ZydisDecodedOperandMem *memory = &operand->mem;
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || memory->segment == ZYDIS_REGISTER_FS ||
        memory->segment == ZYDIS_REGISTER_GS || operand->size > 64)
        return false;
    out->in_memory = memory->type == ZYDIS_MEMOP_TYPE_MEM;
    if (out->in_memory)
        out->size = operand->size / 8;
    out->scale = memory->scale;
    out->displacement = memory->disp.value + (memory->base == ZYDIS_REGISTER_RIP ? instruction->decoded.length : 0);
    return number_address_register(memory->base, &out->base) && number_address_register(memory->index, &out->index);
}

bool x86_register_named(const char *name, size_t length, struct machine_operand *out)
{
    for (ZydisRegister candidate = ZYDIS_REGISTER_AL; candidate <= ZYDIS_REGISTER_R15; candidate++) {
        const char *spelt = ZydisRegisterGetString(candidate);
        if (strlen(spelt) == length && memcmp(spelt, name, length) == 0)
            return convert_register(candidate, out);
    }
    return false;
}

void x86_format(const struct x86_instruction *instruction, char text[X86_TEXT_SIZE])
{
    ZydisFormatter formatter;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED);
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!x86_decode_operands(instruction, operands) ||
        !ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &instruction->decoded, operands,
                                                      instruction->decoded.operand_count_visible, text, X86_TEXT_SIZE,
                                                      instruction->address, NULL)))
        memcpy(text, "(bad)", sizeof "(bad)");
}
