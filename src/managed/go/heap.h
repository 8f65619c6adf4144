/* Go's heap, behind the interface of managed/heap.h.
 *
 * The spans say where objects are, but most objects do not say what they are. So types are carried from the roots,
 * which DWARF describes, along the pointers. An interface says what it holds, and from Go 1.22 so does an object of
 * more than 512 bytes that has pointers. Any other that is reached only by untyped pointers, or is garbage, is known by
 * its size alone, and each of its words may be a pointer. Objects never move, so a collection under way changes
 * nothing. */
#pragma once

#include "managed/heap.h"

extern const struct heap_reader go_heap_reader;
