/* The roots of the Java heap: static fields, threads and their frames, and handles. */
#pragma once

#include "managed/heap.h"

void jvm_heap_list_roots(struct managed_heap *heap);
