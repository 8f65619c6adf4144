/* D's binary operators, for values that are known outside a probe. */
#pragma once

#include "lang/syntax.h"

/* Gives what the generated code would: 64-bit arithmetic, with shift counts taken modulo 64. A divisor is not 0. */
uint64_t operation_apply(enum operation operation, bool is_signed, uint64_t left, uint64_t right);
/* For a comparison, whose operands are in that order, as from strcmp(). */
bool operation_holds(enum operation operation, int order);
