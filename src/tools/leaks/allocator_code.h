/* Tells from a stack whether an allocator is at work on its own behalf, as when it starts up or tidies. */
#pragma once

#include "target/space.h"

/* `returns` are the stack's return addresses, innermost first. */
bool allocator_code_is_at_work(struct space *space, const uint64_t *returns, size_t count);
