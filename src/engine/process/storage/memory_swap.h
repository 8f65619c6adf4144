/* Puts another file in the place of a stopped process's shared memory. */
#pragma once

#include "engine/process/state.h"
#include "target/ptrace/inject.h"

/* A zeroed one is empty. */
struct stack_locks {
    VECTOR_OF(struct rt_stack_lock);
    struct arena arena;
};

/* As far as any has been used. `memory` is the process's. */
void stack_locks_read(const struct process_engine *engine, const struct addresses *addresses, int memory,
                      struct stack_locks *out);

static inline uint64_t stack_lock_address(const struct addresses *addresses, size_t index)
{
    return addresses->gate + sizeof(struct rt_gate) + index * sizeof(struct rt_stack_lock);
}

/* Closes its gate, and gives it memory that is all zeroes, in which a firing comes to a harmless end. */
MUST_CHECK struct error *memory_swap_cut_off(const struct process_engine *engine, const struct addresses *addresses,
                                             struct injector *injector);
/* Gives it that of another engine of the group, and moves its variables there. No firing may have a scratch area. */
MUST_CHECK struct error *memory_swap_to(const struct process_engine *from, const struct process_engine *to,
                                        const struct tracee *tracee, struct injector *injector);
