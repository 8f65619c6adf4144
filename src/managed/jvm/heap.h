/* The heap of HotSpot, with G1, Parallel or Serial. */
#pragma once

#include "managed/heap.h"
#include "managed/jvm/layout.h"

extern const struct heap_reader jvm_heap_reader;

/* What its `open` does once it has the layout. */
MUST_CHECK struct error *jvm_heap_open(struct managed_heap *heap, const struct jvm_layout *layout, uint64_t budget);
