/* Takes the program's stack, with little room on it, and without reading what may not be there. */
#pragma once

#include "tools/guard/preload/abi.h"

/* Where the program called the library. */
struct caller {
    uint64_t return_address, stack_pointer;
};

#define CALLER ((struct caller){(uint64_t)__builtin_return_address(0), (uint64_t)__builtin_dwarf_cfa()})

struct taken_stack {
    uint32_t count;
    uint64_t frames[GUARD_MOST_FRAMES];
};

void stack_start(void);
void stack_after_fork(void);

/* Whether the caller's stack ends too soon for the library's frames. It has no room for a signal's either, so nothing
 * is lost if the thread leaves it for a moment. */
bool stack_is_cramped(struct caller caller);
typedef void *stack_work(uint64_t first, uint64_t second, struct caller caller);
/* Does the work on a stack of the library's. What stack_take() gives there is only the return address. */
void *stack_borrow(uint64_t first, uint64_t second, struct caller caller, stack_work *work);

/* Needs no lock, and never allocates. The result lasts until the thread's next call. */
const struct taken_stack *stack_take(struct caller caller);

static inline uint64_t stack_mix(uint64_t first, uint64_t second)
{
    unsigned __int128 product = (unsigned __int128)(first ^ 0x9e3779b97f4a7c15) * (second ^ 0xd1b54a32d192ed03);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}
