/* x86-64 instructions as bytes. This is by hand, since Zydis's encoder takes eight times as long. */
#pragma once

#include "base/text.h"
#include "machine/registers.h"

enum encoding_flag { WIDE = 1, OF_BYTE = 2, OF_HALF = 4, LOCKED = 8, OF_THREAD = 16 };

/* x86's eight operations, as they are encoded. */
enum x86_operation { X86_ADD, X86_OR, X86_AND = 4, X86_SUBTRACT, X86_XOR, X86_COMPARE };

struct x86_address {
    unsigned base;
    int32_t displacement;
    bool has_index;
    unsigned index;
};

/* `size` is in bytes. */
void encode_number(struct text *code, uint64_t value, size_t size);
/* In these two, an opcode above 0xff has two bytes, and `first` is a register or more of the opcode. */
void encode_registers(struct text *code, unsigned flags, unsigned opcode, unsigned first, unsigned second);
void encode_memory(struct text *code, unsigned flags, unsigned opcode, unsigned first, struct x86_address address);
/* For an opcode whose lowest bits are a register. */
void encode_in_opcode(struct text *code, unsigned flags, unsigned opcode, unsigned number);

/* Neither changes the flags. */
void encode_move(struct text *code, unsigned to, unsigned from);
void encode_constant(struct text *code, unsigned to, uint64_t value);

void encode_load(struct text *code, unsigned to, struct x86_address from);
void encode_store(struct text *code, struct x86_address to, unsigned from);
void encode_immediate(struct text *code, unsigned flags, enum x86_operation operation, unsigned to, int32_t value);
