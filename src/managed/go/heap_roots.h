/* The roots of Go's heap, each of which also makes its claim on its object. */
#pragma once

#include "managed/go/typing.h"

void go_heap_roots_list(struct go_typing *typing);
