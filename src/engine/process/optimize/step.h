/* BPF instructions in the form in which they are simplified and translated. */
#pragma once

#include "base/arena.h"

#include <linux/bpf.h>
#include <stdbool.h>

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

bool step_is_call(const struct step *step);
bool step_is_jump(const struct step *step);
/* Whether it calls one, or takes the address of one. */
bool step_names_routine(const struct step *step);
/* A bit for each register that it reads; and for each that it may change. */
unsigned step_reads(const struct step *step);
unsigned step_writes(const struct step *step);
