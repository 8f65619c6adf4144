/* Tidies linked BPF before it is translated. The kernel's verifier does the like for the other engine.
 *
 * The runtime is compiled before any size or address is known, and each of its functions on its own. So a linked
 * program is full of constants that are loaded only to be used once, of branches that always go one way, and of calls
 * that cost more than what they call. */
#pragma once

#include "compile/link.h"

/* BPF, with room for what its encoding lacks. */
struct step {
    uint8_t code; /* STEP_NONE, or as in bpf_insn; a wide load is one step */
    uint8_t to, from;
    int16_t offset;  /* also: how many arguments a call passes, and what is added to a copy of r10 */
    uint32_t target; /* of a jump: an index in the routine */
    int64_t value;   /* the immediate; where `from` is BPF_PSEUDO_CALL or BPF_PSEUDO_FUNC, the index of a routine */
};

enum { STEP_NONE = 0, STEP_WIDE_LOAD = BPF_LD | BPF_IMM | BPF_DW };

/* One more register, which always holds the address of the linear memory. */
enum { REGISTER_MEMORY = BPF_REG_10 + 1, REGISTER_COUNT };

struct steps {
    VECTOR_OF(struct step);
};

struct routine_code {
    const struct code *code;
    int32_t stack_size;
    struct steps steps; /* none if nothing leads to it any more */
};

struct routine_codes {
    VECTOR_OF(struct routine_code); /* the first is the entry */
};

struct routine_codes simplify_program(const struct linked_program *program, uint64_t memory, struct arena *arena);

bool step_is_jump(const struct step *step);
/* Whether it calls one, or takes the address of one. */
bool step_names_routine(const struct step *step);
/* A bit for each register that it reads; and for each that it may change. */
unsigned step_reads(const struct step *step);
unsigned step_writes(const struct step *step);
