/* BPF that is not linked yet: a function of the runtime, or what the compiler made of a clause. */
#pragma once

#include "base/arena.h"

#include <linux/bpf.h>
#include <stdbool.h>

/* An instruction that names something: a call, or a 64-bit load of a constant, a map or a callback. */
struct relocation {
    uint32_t instruction;
    uint32_t table; /* which table of dynamic variables the function called is to work on */
    const char *symbol;
};

struct code {
    const char *name;
    const char *layer; /* the runtime's folder; NULL for generated code */
    bool is_static;
    bool is_per_table;
    bool is_cold; /* it is seldom called */
    uint8_t parameter_count;
    int8_t context_parameter; /* which one is the probe's context, or -1 */
    uint32_t instruction_count;
    uint32_t relocation_count;
    /* Generated code has these. */
    const struct bpf_insn *instructions;
    const struct relocation *relocations;
    /* The runtime repeats itself, so it has this instead, in a third of the room: each instruction's index in
     * `runtime_instructions`, and then for each relocation its instruction and its index in `runtime_symbols`. */
    const uint16_t *packed;
};

/* Made at build time, by extract_runtime.c. */
extern const struct code runtime_functions[];
extern const size_t runtime_function_count;
extern const struct bpf_insn runtime_instructions[];
extern const char *const runtime_symbols[];

static inline struct bpf_insn code_instruction(const struct code *code, uint32_t index)
{
    return code->packed ? runtime_instructions[code->packed[index]] : code->instructions[index];
}

static inline struct relocation code_relocation(const struct code *code, uint32_t index)
{
    if (!code->packed)
        return code->relocations[index];
    const uint16_t *pair = &code->packed[code->instruction_count + 2 * index];
    return (struct relocation){.instruction = pair[0], .symbol = runtime_symbols[pair[1]]};
}
