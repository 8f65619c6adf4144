/* The heap of HotSpot, with G1, Parallel or Serial. */
#pragma once

#include "managed/heap.h"

extern const struct heap_reader jvm_heap_reader;
