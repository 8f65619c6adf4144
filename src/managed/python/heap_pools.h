/* Finds the small objects that the collector does not track, even if nothing refers to them: an extension may have them
 * in a buffer of its own, or may have lost them. */
#pragma once

#include "managed/python/heap_types.h"

void python_list_pools(struct python_heap *python);
