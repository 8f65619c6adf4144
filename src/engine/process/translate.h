/* Our BPF to the processor's own code, once optimize/simplify.h has been over it. Each processor implements this. */
#pragma once

#include "compile/link.h"

struct translation {
    size_t entry;      /* the offset of the first function */
    size_t stack_size; /* the most that it uses of a probe stack */
};

/* Appends the program to `code`, which must start with a copy of the support code: only that can call it. `memory` is
 * the address of the linear memory. The result can be moved as a whole. Code that runs in the tracer checks each index
 * that it looks up, since that comes from a scratch area. */
MUST_CHECK struct error *translate_program(const struct linked_program *program, uint64_t memory, bool is_in_tracer,
                                           struct text *code, struct translation *out);
