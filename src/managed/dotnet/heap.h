/* The heap of .NET, under each of its collectors. The DAC tells where the objects and the roots are, and what each type
 * is. The objects themselves are read from here. */
#pragma once

#include "managed/heap.h"

extern const struct heap_reader dotnet_heap_reader;
