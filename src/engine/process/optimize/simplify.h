/* Tidies linked BPF before it is translated. The kernel's verifier does the like for the other engine.
 *
 * The runtime is compiled before any size or address is known, and each of its functions on its own. So a linked
 * program is full of constants that are loaded only to be used once, of branches that always go one way, and of calls
 * that cost more than what they call. */
#pragma once

#include "compile/link.h"
#include "engine/process/optimize/step.h"

struct routine_code {
    const struct code *code;
    int32_t stack_size;
    struct steps steps; /* none if nothing leads to it any more */
};

struct routine_codes {
    VECTOR_OF(struct routine_code); /* the first is the entry */
};

struct routine_codes simplify_program(const struct linked_program *program, uint64_t memory, struct arena *arena);
