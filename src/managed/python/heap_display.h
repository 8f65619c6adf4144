/* One of Python's objects, as the user is shown it. */
#pragma once

#include "managed/heap.h"

void python_describe(struct managed_heap *heap, uint64_t address, struct heap_layout *out);
const char *python_summarize(struct managed_heap *heap, uint64_t address);
