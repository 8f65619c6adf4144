/* Follows calls to the allocators of a process through their tail calls, from module to module. Each call ends at one
 * of the instructions found, unless it is unwound. */
#pragma once

#include "image/code/allocator_functions.h"
#include "image/code/result_sites.h"
#include "target/space.h"

/* An instruction that gives the result, or else a jump whose target may have no probes or is an allocator's function
 * again. No instruction comes twice. */
struct call_end {
    const struct module *module;
    const struct function *function;
    const struct function_point *point;
    struct way_out way;
    bool is_guess; /* it is reached, if at all, by a jump through a pointer */
};

struct call_ends {
    VECTOR_OF(struct call_end);
};

/* The address in the file at which a function's code starts; 0 for an IFUNC whose choice cannot be told. */
uint64_t allocator_code_address(struct space *space, const struct module *module,
                                const struct allocator_function *function);

/* For the allocators in `modules`, to which the search keeps. */
struct call_ends call_ends_find(struct space *space, const struct modules *modules, struct arena *arena);
