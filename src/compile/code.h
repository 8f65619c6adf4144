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
    const struct bpf_insn *instructions;
    uint32_t instruction_count;
    const struct relocation *relocations;
    uint32_t relocation_count;
};

/* Made at build time, by extract_runtime.c. */
extern const struct code runtime_functions[];
extern const size_t runtime_function_count;
