/* CPython's heap, behind the interface of managed/heap.h.
 *
 * The collector's lists have the containers. Strings, numbers and the containers that it does not track are found by
 * reference, and in the allocator's pools. Objects that are compiled into a file, such as None, are left out. The
 * fields of a type that was written in C are not known, so any word of such an object that leads to an object counts as
 * a reference. Where references are missed, the counts show it, and so nothing that is alive is taken for garbage. */
#pragma once

#include "managed/heap.h"

extern const struct heap_reader python_heap_reader;
