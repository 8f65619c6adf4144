/* The entry of a kernel function, which is the one place where its arguments are known. */
#pragma once

#include "lang/tree.h"
#include "target/kernel/stopped/stopped_kernel.h"
#include "tools/kernel/kernel_view.h"

/* As D spells the types. They are those that the fbt provider gives. */
struct signature {
    const char *arguments[PROBE_ARGUMENT_LIMIT];
    size_t count;
    const char *result; /* NULL if there is none that fits a register */
};

/* Of the function around the address. Empty if BTF does not have it. */
struct signature function_signature(struct kernel_view *view, uint64_t address, struct arena *arena);

enum function_point {
    POINT_OF_NO_INSTRUCTION, /* within one, or outside any function */
    POINT_OF_ENTRY,          /* nothing that the function has done yet has changed a register */
    POINT_OF_BODY,
};

enum function_point function_point_at(struct kernel_view *view, uint64_t address);
/* The CPU must be at an entry. */
void function_read_arguments(struct kernel_view *view, const struct kernel_cpu *cpu,
                             uint64_t out[PROBE_ARGUMENT_LIMIT]);
