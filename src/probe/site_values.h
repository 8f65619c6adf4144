/* How a probe finds a value that the source names, such as a local variable. This header is compiled both to BPF and
 * natively.
 *
 * A clause is compiled once, but the value is somewhere else at each of its sites. So each site has a list of steps for
 * each value, which run on a stack of words:
 *
 *     PIECE  step... IN_MEMORY      the piece lies at the address on the stack
 *     PIECE  step... IN_WORD        it is the word on the stack
 *     PIECE  LOST                   it is optimised out
 *     END
 *
 * The pieces cover the value from its first byte to its last. A read runs only those that it overlaps. */
#pragma once

#include <stdint.h>

enum rt_operation {
    RT_STEP_END,
    RT_STEP_PIECE, /* `operand` bytes from `start`; the next piece is `skip` steps on */
    RT_STEP_IN_MEMORY,
    RT_STEP_IN_WORD,
    RT_STEP_LOST,

    /* These push a word. */
    RT_STEP_CONSTANT,
    RT_STEP_REGISTER, /* the register `start`, of enum machine_register, plus `operand` */
    RT_STEP_VECTOR,   /* twice the number of a vector register, plus one for its second word */
    RT_STEP_THREAD_POINTER,
    RT_STEP_PICK, /* the word that has `operand` others above it */

    /* These replace the top word. */
    RT_STEP_LOAD,        /* `operand` bytes */
    RT_STEP_ZERO_EXTEND, /* from `operand` bytes */
    RT_STEP_SIGN_EXTEND,
    RT_STEP_FROM_SIGNED, /* to a floating-point number of `operand` bytes */
    RT_STEP_FROM_UNSIGNED,
    RT_STEP_FROM_OTHER_FLOAT,
    RT_STEP_TRUNCATE, /* from one of `operand` bytes to a signed integer */

    /* These take the top word off. */
    RT_STEP_DROP,
    RT_STEP_PUT,    /* in the place of the word that then has `operand` others above it */
    RT_STEP_BRANCH, /* if it is not zero, goes `skip` steps on; never back */

    /* These make one word of two. Division and comparisons are signed. */
    RT_STEP_ADD,
    RT_STEP_SUBTRACT,
    RT_STEP_MULTIPLY,
    RT_STEP_DIVIDE,
    RT_STEP_UNSIGNED_DIVIDE,
    RT_STEP_UNSIGNED_REMAINDER,
    RT_STEP_AND,
    RT_STEP_OR,
    RT_STEP_XOR,
    RT_STEP_SHIFT_LEFT,
    RT_STEP_SHIFT_RIGHT,
    RT_STEP_SIGNED_SHIFT_RIGHT,
    RT_STEP_EQUAL,
    RT_STEP_LESS,
    RT_STEP_FLOAT_ADD, /* of `operand` bytes */
    RT_STEP_FLOAT_MULTIPLY,
    RT_STEP_FLOAT_DIVIDE,
};

struct rt_step {
    uint16_t operation, skip;
    uint32_t start;
    uint64_t operand;
};

enum { RT_MOST_STEPS = 2048, RT_STEP_STACK = 64 };

/* arg0 or one of its kin, at a site where the calling convention does not hold: some bytes of a parameter. */
struct rt_located_argument {
    uint32_t steps; /* their offset; or 0 if there is no such argument, and it reads as 0 */
    uint16_t start;
    uint8_t size, is_signed;
};

enum { RT_FUNCTION_ARGUMENTS = 10 };

/* How a site's arg0, arg1... are found. */
enum rt_convention {
    RT_CONVENTION_C,
    RT_CONVENTION_GO,       /* in Go's registers */
    RT_CONVENTION_GO_STACK, /* on the stack, as most of Go's assembly takes them */
    RT_CONVENTION_LOCATED,  /* as rt_site.arguments say */
};
