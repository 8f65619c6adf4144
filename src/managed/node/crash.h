/* Why Node is ending its process. */
#pragma once

#include "managed/node/threads.h"

struct managed_crash node_crash_of(struct node *node, const struct thread *thread, const struct stack *stack);
/* Whether it is in the call that ends the process with a status other than 0. */
bool node_thread_is_failing(const struct thread *thread);
/* The frame that reports an exception which nothing has caught; or NULL. */
const struct frame *node_find_report(const struct stack *stack, size_t count);
