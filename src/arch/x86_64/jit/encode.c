#include "arch/x86_64/jit/encode.h"

void encode_number(struct text *code, uint64_t value, size_t size)
{
    text_append(code, &value, size);
}

static void put_opcode(struct text *code, unsigned flags, unsigned opcode, unsigned first, unsigned index,
                       unsigned second)
{
    unsigned rex = (flags & WIDE ? 8 : 0) | (first >> 3) << 2 | (index >> 3) << 1 | second >> 3;
    uint8_t bytes[6];
    size_t count = 0;
    if (flags & LOCKED)
        bytes[count++] = 0xf0;
    if (flags & OF_THREAD)
        bytes[count++] = 0x64;
    if (flags & OF_HALF)
        bytes[count++] = 0x66;
    if (rex || flags & OF_BYTE)
        bytes[count++] = 0x40 | rex;
    if (opcode > 0xff)
        bytes[count++] = opcode >> 8;
    bytes[count++] = opcode;
    text_append(code, bytes, count);
}

void encode_registers(struct text *code, unsigned flags, unsigned opcode, unsigned first, unsigned second)
{
    put_opcode(code, flags, opcode, first, 0, second);
    encode_number(code, 0xc0 | (first & 7) << 3 | (second & 7), 1);
}

void encode_memory(struct text *code, unsigned flags, unsigned opcode, unsigned first, struct x86_address address)
{
    bool is_short = address.displacement == (int8_t)address.displacement;
    bool has_sib = address.has_index || (address.base & 7) == X86_RSP;
    unsigned index = address.has_index ? address.index : X86_RSP; /* which stands for none */
    put_opcode(code, flags, opcode, first, index, address.base);
    encode_number(code, (is_short ? 0x40 : 0x80) | (first & 7) << 3 | (has_sib ? X86_RSP : address.base & 7), 1);
    encode_number(code, (index & 7) << 3 | (address.base & 7), has_sib);
    encode_number(code, address.displacement, is_short ? 1 : 4);
}

void encode_in_opcode(struct text *code, unsigned flags, unsigned opcode, unsigned number)
{
    put_opcode(code, flags, opcode | (number & 7), 0, 0, number);
}

void encode_move(struct text *code, unsigned to, unsigned from)
{
    if (to != from)
        encode_registers(code, WIDE, 0x8b, to, from);
}

void encode_constant(struct text *code, unsigned to, uint64_t value)
{
    bool is_small_negative = value >= (uint64_t)INT32_MIN;
    if (is_small_negative)
        encode_registers(code, WIDE, 0xc7, 0, to);
    else
        encode_in_opcode(code, value > UINT32_MAX ? WIDE : 0, 0xb8, to);
    encode_number(code, value, value > UINT32_MAX && !is_small_negative ? 8 : 4);
}

void encode_load(struct text *code, unsigned to, struct x86_address from)
{
    encode_memory(code, WIDE, 0x8b, to, from);
}

void encode_store(struct text *code, struct x86_address to, unsigned from)
{
    encode_memory(code, WIDE, 0x89, from, to);
}

void encode_immediate(struct text *code, unsigned flags, enum x86_operation operation, unsigned to, int32_t value)
{
    encode_registers(code, flags, value == (int8_t)value ? 0x83 : 0x81, operation, to);
    encode_number(code, value, value == (int8_t)value ? 1 : 4);
}
