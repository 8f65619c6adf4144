/* Decodes x86-64 instructions, and says where control goes after each. */
#pragma once

#include "machine/operand.h"

#include <Zydis/Zydis.h>
#include <stdbool.h>
#include <stdint.h>

enum { X86_LONGEST = 15, X86_INT3 = 0xcc, X86_NOP = 0x90, X86_RET = 0xc3 };

enum x86_flow {
    X86_GOES_ON, /* calls too */
    X86_RETURNS,
    X86_JUMPS,
    X86_BRANCHES,       /* on the flags */
    X86_BRANCHES_OTHER, /* loop, jrcxz, xbegin */
    X86_JUMPS_INDIRECTLY,
    X86_STOPS, /* hlt, ud2, int3 */
};

struct x86_instruction {
    uint64_t address;
    enum x86_flow flow;
    uint64_t target; /* of a direct jump, branch or call; otherwise 0 */
    ZydisDecodedInstruction decoded;
    ZydisDecoderContext context;
};

/* It remembers what it has decoded, so it is for one thread at a time, and for others inside x86_work_apart(). */
bool x86_decode(const void *bytes, size_t length, uint64_t address, struct x86_instruction *out);
void x86_work_apart(void (*work)(void *context), void *context);

/* Decodes the operands, implicit ones last. Most callers have no need of them, and they double the cost. */
bool x86_decode_operands(const struct x86_instruction *instruction, ZydisDecodedOperand out[ZYDIS_MAX_OPERAND_COUNT]);

enum { X86_TEXT_SIZE = 200 };

/* In AT&T syntax, with the targets of branches as addresses; "(bad)" if it has none. */
void x86_format(const struct x86_instruction *instruction, char text[X86_TEXT_SIZE]);

/* Fails for anything but a constant, a general register, or memory that general registers address. */
bool x86_convert_operand(const struct x86_instruction *instruction, const ZydisDecodedOperand *operand,
                         struct machine_operand *out);

/* Makes an operand of a general register's name, of any width and without its %. */
bool x86_register_named(const char *name, size_t length, struct machine_operand *out);
