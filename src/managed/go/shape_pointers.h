/* Lists the pointers of a shape, with labels such as items[].next, and names the shape for the user. */
#pragma once

#include "managed/go/shapes.h"

void go_shape_complete(struct go_shapes *shapes, struct go_shape *shape);
/* The array that a slice of these has. It is complete. */
struct go_shape *go_shape_array_of(struct go_shapes *shapes, struct go_shape *element);
/* The label of a field of a field. */
heap_label_t go_label_within(struct managed_heap *heap, const char *outer, heap_label_t inner);

/* With `is_packed`, of a block that it may share with other small values. */
const struct heap_type *go_shape_shown(struct go_shapes *shapes, struct go_shape *shape, bool is_packed);
/* Of a type or a variable. This is a guess, which decides only what is mentioned first. */
bool go_name_is_library(const char *name);
