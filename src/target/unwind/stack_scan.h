/* Guesses the rest of a stack that cannot be unwound. */
#pragma once

#include "target/unwind/unwind.h"

/* Whether a call instruction ends at `address`. */
bool stack_scan_follows_call(struct snapshot *snapshot, uint64_t address);

/* Appends the likely callers of the last frame, marked as guesses. */
void stack_scan(struct snapshot *snapshot, struct stack *stack);
