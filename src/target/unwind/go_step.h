/* One step up a stack by the rules of Go's table, which also lead from one of a thread's stacks to another. */
#pragma once

#include "target/unwind/frame.h"

/* Whether the table has a rule for the frame. If so, `*goes_on` and the rest are as frame_step() leaves them. */
bool go_step(struct snapshot *snapshot, const struct stack *inner, struct frame *frame, struct frame *caller,
             enum stack_end *end, bool *goes_on);
