/* The program's stacks: taking them, and keeping each once. */
#pragma once

#include "diagnose/preload/abi.h"

/* Where the program called the library. */
struct caller {
    uint64_t return_address, stack_pointer;
};

#define CALLER ((struct caller){(uint64_t)__builtin_return_address(0), (uint64_t)__builtin_dwarf_cfa()})

struct taken_stack {
    uint32_t count;
    uint64_t frames[GUARD_MOST_FRAMES];
};

/* Needs no lock, and never allocates. */
void stack_take(struct caller caller, struct taken_stack *out);

/* Its address, or 0. */
uint64_t depot_create(void);
/* The stack's index, or 0 if there is no room. One thread at a time. */
uint32_t depot_keep(const struct taken_stack *stack);
