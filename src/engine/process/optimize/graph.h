/* A routine in static single assignment form: blocks of steps, each of which makes at most one value. */
#pragma once

#include "base/arena.h"

#include <linux/bpf.h>
#include <stdbool.h>

/* A step's value plus a constant; without a step, the constant alone. */
struct term {
    struct step *step;
    uint64_t addend;
};

struct terms {
    VECTOR_OF(struct term);
};

enum step_kind {
    /* These three are in no block, and need no register of their own. */
    STEP_FRAME,   /* BPF's r10 in one inlined function: `number` bytes above the start of the routine's stack */
    STEP_SCRATCH, /* the offset of the firing's scratch area */
    STEP_ROUTINE, /* the address of `routine` */

    STEP_PARAMETER,  /* the one of that `number` */
    STEP_PHI,        /* an operand for each predecessor */
    STEP_ARITHMETIC, /* BPF_END swaps all eight bytes */
    STEP_LOAD,       /* from the first operand */
    STEP_STORE,      /* of the second operand, to the first */
    STEP_ATOMIC,     /* the same, by the operation `number`; the third operand is what BPF_CMPXCHG expects */
    STEP_CALL,       /* of `routine`, or without one of the helper `number` */
    STEP_BRANCH,     /* to the block's second successor if the comparison holds */
    STEP_RETURN,
};

/* What is known of a value. A zeroed one is not valid: start from BOUNDS_UNKNOWN. */
struct bounds {
    uint64_t most;          /* as an unsigned number */
    unsigned low_zeroes;    /* how many of its lowest bits are */
    int64_t above_scratch;  /* it is STEP_SCRATCH plus at least this; or -1 */
    bool is_outside_memory; /* it points at something of ours other than the linear memory or a stack; or is NULL */
};

#define BOUNDS_UNKNOWN ((struct bounds){UINT64_MAX, 0, -1})

struct step {
    enum step_kind kind;
    uint8_t code; /* of the BPF instruction, without BPF_X */
    int32_t number;
    struct routine *routine;
    struct terms operands;
    struct block *block;
    struct bounds bounds;
    bool has_escaped; /* of a frame: it has been used other than to load and store */

    /* prune.c */
    bool is_needed;
    unsigned weight; /* of its uses; 0 if it has none */

    /* allocate.c */
    bool is_spilled;
    unsigned location;    /* a register's number, or if it is spilled the index of a word of the stack */
    unsigned live_across; /* of a call: a bit for each register that holds a value for later */
    size_t last_use;
    const struct step *phi; /* one that takes its value */
};

struct steps {
    VECTOR_OF(struct step *);
};

struct blocks {
    VECTOR_OF(struct block *);
};

/* A block that ends in a branch has successors with no other predecessor, so every edge has a place for its copies. */
struct block {
    size_t index; /* in the order in which they were made; a dominator's is lower */
    struct block *dominator;
    struct blocks predecessors;
    struct block *successors[2];
    struct steps steps; /* parameters and phis come first */
    bool is_in_loop, is_cold;

    struct steps live_in; /* allocate.c */
    size_t position;      /* in the machine's code */
};

struct routine {
    struct blocks blocks; /* by index */
    struct blocks layout; /* the same, in the order for the machine's code */
    uint32_t frames_size;
    bool writes_callers_memory; /* it may: a scratch area, or a frame that is not its own */

    /* allocate.c */
    unsigned registers; /* a bit for each that its own steps have */
    uint32_t spill_count;

    /* The translator's. The first two include what it calls. */
    unsigned changed_registers;
    uint32_t stack_size, own_stack_size;
};

struct routines {
    VECTOR_OF(struct routine *); /* each after those that it names, so the entry is last */
};

/* Where the code will run. */
struct surroundings {
    uint64_t memory, memory_size; /* the linear memory */
    /* If the entry's first parameter is the offset of a scratch area: its size, and the highest offset. Otherwise 0. */
    uint64_t scratch_size, last_scratch;
};

static inline struct term term_constant(uint64_t value)
{
    return (struct term){NULL, value};
}

static inline bool term_equals(struct term first, struct term second)
{
    return first.step == second.step && first.addend == second.addend;
}

static inline bool term_is_of(struct term term, enum step_kind kind)
{
    return term.step && term.step->kind == kind;
}

/* Whether its value is kept in a register or a word of the stack that is chosen for it. */
static inline bool term_has_location(struct term term)
{
    return term.step && term.step->kind > STEP_ROUTINE;
}

static inline bool is_displacement(uint64_t value)
{
    return (int64_t)value == (int32_t)value;
}

static inline unsigned size_of_access(uint8_t code)
{
    return BPF_SIZE(code) == BPF_DW ? 8 : BPF_SIZE(code) == BPF_W ? 4 : BPF_SIZE(code) == BPF_H ? 2 : 1;
}

/* Whether an arithmetic instruction or a jump works on all 64 bits. */
static inline bool is_wide(uint8_t code)
{
    return BPF_CLASS(code) == BPF_ALU64 || BPF_CLASS(code) == BPF_JMP;
}
