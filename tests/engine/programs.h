/* Linked BPF programs that are written by hand. */
#pragma once

#include "harness/unit.h"

#include "compile/link.h"

#define ALU(operation, to, from)                                                                                       \
    {                                                                                                                  \
        BPF_ALU64 | (operation) | BPF_X, to, from                                                                      \
    }
#define ALU_CONSTANT(operation, to, value)                                                                             \
    {                                                                                                                  \
        BPF_ALU64 | (operation) | BPF_K, to, .imm = (value)                                                            \
    }
#define CALL(distance)                                                                                                 \
    {                                                                                                                  \
        BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL, .imm = (distance)                                              \
    }
#define STORE(base, offset, from)                                                                                      \
    {                                                                                                                  \
        BPF_STX | BPF_MEM | BPF_DW, base, from, offset                                                                 \
    }
#define LOAD(to, base, offset)                                                                                         \
    {                                                                                                                  \
        BPF_LDX | BPF_MEM | BPF_DW, to, base, offset                                                                   \
    }
#define EXIT                                                                                                           \
    {                                                                                                                  \
        BPF_JMP | BPF_EXIT                                                                                             \
    }

/* A function ends at each EXIT, and takes three arguments. `is_cold` is for all but the first. */
static inline struct linked_program program_of(const struct bpf_insn *instructions, size_t count, bool is_cold,
                                               struct arena *arena)
{
    struct linked_program program = {0};
    for (uint32_t index = 0, start = 0; index < count; index++) {
        VECTOR_PUSH(arena, &program.instructions, instructions[index]);
        if (instructions[index].code != (BPF_JMP | BPF_EXIT))
            continue;
        struct code *code = ARENA_NEW(arena, struct code);
        *code =
            (struct code){.is_cold = is_cold && start, .parameter_count = 3, .instruction_count = index + 1 - start};
        VECTOR_PUSH(arena, &program.functions, (struct linked_function){code, .start = start});
        start = index + 1;
    }
    return program;
}
