/* What one BPF instruction does to the registers and the memory, as steps of a routine. */
#pragma once

#include "engine/process/optimize/known_memory.h"

struct machine_state {
    struct block *block; /* in which it holds */
    struct term registers[MAX_BPF_REG];
    struct known_memory memory;
};

/* For any but a call of another function, or the address of one. It passes over a jump. */
void instruction_run(struct folder *folder, struct machine_state *state, const struct bpf_insn *instruction);
void instruction_call(struct folder *folder, struct machine_state *state, struct routine *callee,
                      size_t argument_count);
/* Whether the step may write to a scratch area, or to a frame that is not its routine's. */
bool instruction_may_write(const struct folder *folder, const struct step *step);
/* The second operand of arithmetic or of a comparison. */
struct term instruction_source(const struct machine_state *state, const struct bpf_insn *instruction);
