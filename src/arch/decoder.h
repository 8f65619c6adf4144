/* Decodes instructions, for code that does not know the processor. Each processor implements it in code/decoder.c. */
#pragma once

#include "machine/code.h"
#include "machine/operand.h"

#include <stddef.h>

/* Where control goes after an instruction. */
enum control_flow {
    CONTROL_GOES_ON, /* calls too */
    CONTROL_RETURNS,
    CONTROL_JUMPS,
    CONTROL_BRANCHES,       /* on the flags */
    CONTROL_BRANCHES_OTHER, /* on something else, such as a counter */
    CONTROL_JUMPS_INDIRECTLY,
    CONTROL_STOPS, /* it always traps */
};

/* The instructions that callers need to tell apart, beyond their flow. */
enum machine_operation {
    MACHINE_OTHER,
    MACHINE_CALL,
    MACHINE_SYSTEM_CALL,        /* of the native ABI */
    MACHINE_32_BIT_SYSTEM_CALL, /* which has other numbers */
    MACHINE_NOP,
    MACHINE_BRANCH_TARGET_MARK, /* says that an indirect jump may land here, and does nothing else */
    MACHINE_POP,                /* takes saved registers off the stack, as an epilogue does */
    MACHINE_COMPILER_TRAP,      /* what __builtin_trap() compiles to */
    MACHINE_SPIN_HINT,          /* says that its loop waits for another thread */
};

struct machine_instruction {
    uint64_t address;
    uint64_t target; /* of a direct jump, branch or call; otherwise 0 */
    enum control_flow flow;
    enum machine_operation operation;
    uint8_t length;
    uint8_t condition_code; /* for CONTROL_BRANCHES, in the processor's encoding */
    bool is_usual;          /* compilers emit its kind; random bytes soon decode to another kind, or to nothing */
    uint8_t code[LONGEST_INSTRUCTION]; /* of which `length` count */
};

/* False if the bytes are no instruction. The decoder has one cache, so only one thread at a time may call any function
 * of this header, except inside decoder_work_apart(). */
bool decoder_decode(const void *bytes, size_t length, uint64_t address, struct machine_instruction *out);
/* Runs `work` with a cache of the calling thread's own. */
void decoder_work_apart(void (*work)(void *context), void *context);

static inline bool decoder_is_branch(const struct machine_instruction *instruction)
{
    return instruction->flow == CONTROL_BRANCHES || instruction->flow == CONTROL_BRANCHES_OTHER;
}

static inline bool decoder_falls_through(const struct machine_instruction *instruction)
{
    return instruction->flow == CONTROL_GOES_ON || decoder_is_branch(instruction);
}

/* The condition code that holds exactly when this one does not. */
uint8_t decoder_opposite_condition(uint8_t condition_code);

/* The functions below decode the operands, which costs more than decoder_decode() does. */

enum { INSTRUCTION_TEXT_SIZE = 200 };

/* In the assembler's syntax, with the targets of branches as addresses; "(bad)" if it has no text. */
void decoder_format(const struct machine_instruction *instruction, char text[INSTRUCTION_TEXT_SIZE]);

enum { MOST_NAMED_ADDRESSES = 5 };

/* Gives the operands that could be addresses: constants, targets, and fixed places and tables in memory. Returns how
 * many. */
size_t decoder_named_addresses(const struct machine_instruction *instruction, uint64_t out[MOST_NAMED_ADDRESSES]);
/* Where an indirect jump takes its target from. False if that is not a general register, or memory that they address.
 */
bool decoder_jump_operand(const struct machine_instruction *jump, struct machine_operand *out);
/* Whether it names the memory that lies `offset` bytes above the stack pointer. */
bool decoder_uses_stack_at(const struct machine_instruction *instruction, int64_t offset);
/* Whether it names memory of the thread's own. It sets `*offset` from the thread pointer, unless a register has that.
 */
bool decoder_thread_offset(const struct machine_instruction *instruction, int64_t *offset);
/* Whether it adds another register to the whole of `sum`. */
bool decoder_adds_register_to(const struct machine_instruction *instruction, enum machine_register sum);
/* Whether a function's entry probe should go after this instruction: a kernel would refuse or mishandle a uprobe on it,
 * and it changes no argument that the function uses. */
bool decoder_defers_entry(const struct machine_instruction *instruction);

/* What an instruction does to the low 32 bits of one general register. */
struct register_effect {
    enum { EFFECT_NONE, EFFECT_SETS_CONSTANT, EFFECT_COPIES, EFFECT_UNKNOWN } kind;
    int32_t value; /* the constant, or the register that is copied */
};

/* A call counts as changing every register that the callee need not preserve. */
struct register_effect decoder_effect_on(const struct machine_instruction *instruction, enum machine_register wanted);
