/* The value of an expression, as the prompt shows it. */
#pragma once

#include "tools/kernel/debug/evaluate.h"

/* Appends it, with a newline. An integer is also shown in hexadecimal, and a pointer to characters with its string. */
MUST_CHECK struct error *print_value(const struct moment *moment, const struct node *node);
