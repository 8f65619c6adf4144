/* One step up a stack through code that has no unwind tables, as musl has none. Each processor
 * implements it in target/code_step.c. */
#pragma once

#include "target/unwind/frame.h"

/* Completes `frame`, and gives its caller's registers. False if the instructions do not show them. */
bool code_step(struct snapshot *snapshot, struct frame *frame, struct registers *caller);
/* The same, for the code to which a signal handler returns. */
bool code_step_from_handler(struct snapshot *snapshot, struct frame *frame, struct registers *caller);

/* Where a call to `target` arrives, past the linkage table. */
uint64_t code_step_callee(struct snapshot *snapshot, uint64_t target);
