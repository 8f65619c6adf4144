/* Where the collector keeps its objects. */
#pragma once

#include "managed/dotnet/heap_shapes.h"

/* Adds each object. One that is never collected is added as a root too. */
void dotnet_list_objects(struct dotnet_heap *state);
