/* Guesses the rest of a stack that cannot be unwound. */
#pragma once

#include "target/unwind/frame.h"

/* Appends the likely callers of the last frame, marked as guesses. */
void stack_scan(struct snapshot *snapshot, struct stack *stack);
