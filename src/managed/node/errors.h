/* A value that has been thrown. */
#pragma once

#include "managed/node/functions.h"

/* NULL if it is no value that a program could throw. */
const struct managed_exception *v8_read_thrown(struct v8_memory *memory, struct v8_lines *lines, uint64_t value);
