/* The frames of V8's on the stacks of a snapshot. */
#pragma once

#include "managed/node/functions.h"

struct node {
    struct v8_memory memory;
    struct v8_layout layout;
    struct v8_lines lines;
    struct table names;   /* of frames, by their words */
    struct table threads; /* their stacks, by their ids */
};

/* For a struct generated_code, whose state is the node. */
enum generated_step node_step(void *state, const struct thread *thread, struct frame *frame, struct frame *caller,
                              enum stack_end *end);
struct managed_thread node_read_thread(struct node *node, const struct stack *stack);

/* How many frames of C and C++ there are above V8's own code. */
size_t node_count_native(const struct node *node, const struct stack *stack);
/* The innermost of the first `count` frames whose symbol has `name` in it; or NULL. */
const struct frame *node_find_frame(const struct stack *stack, size_t count, const char *name);
