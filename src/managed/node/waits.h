/* What Node's threads wait for. */
#pragma once

#include "managed/node/threads.h"

struct managed_wait node_wait_of(struct node *node, const struct thread *thread, const struct stack *stack,
                                 struct native_wait native);
