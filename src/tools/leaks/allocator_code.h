/* Tells from a stack whether an allocator is at work on its own behalf, as when it starts up or tidies. */
#pragma once

#include "tools/leaks/heap_stacks.h"

/* `returns` are the stack's return addresses, innermost first. */
bool allocator_code_is_at_work(const struct return_address *returns, size_t count);
