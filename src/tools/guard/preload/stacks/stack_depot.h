/* Keeps each of the program's stacks once. Call these with the lock held. */
#pragma once

#include "tools/guard/preload/stacks/stacks.h"

/* The stack's index, or 0 if there is no room. */
uint32_t stack_depot_keep(const struct taken_stack *stack);
/* Maps room ahead of need. */
void stack_depot_reserve(void);
