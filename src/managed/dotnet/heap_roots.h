/* What keeps objects of .NET alive: static fields, handles and frames. */
#pragma once

#include "managed/dotnet/heap_shapes.h"

/* Also finds the `dependents`. */
void dotnet_list_roots(struct dotnet_heap *state);
