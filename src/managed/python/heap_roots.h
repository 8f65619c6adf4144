/* The roots of Python's heap: the globals of modules, the attributes of their classes, and the variables of frames. */
#pragma once

#include "managed/python/heap_types.h"

/* The modules must have been listed. This also notes which of them are the program's. */
void python_list_roots(struct managed_heap *heap);
