/* Finds a function that a probe has seen, which the collector may have moved since. */
#pragma once

#include "managed/node/objects.h"

/* Gives the SharedFunctionInfo for the words of an rt_jit_frame, or 0. `*scripts_distance` starts as 0, and remembers
 * how far before a heap the pointer to its scripts lies. */
uint64_t v8_find_function(struct v8_memory *memory, const uint64_t *words, uint64_t *scripts_distance);
