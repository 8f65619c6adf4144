/* Finds the thread that runs the routine of a pthread_once(). No C library records it. */
#pragma once

#include "target/unwind/frame.h"

/* Whether the thread with this stack runs the routine for the control word at `control`. */
bool once_is_run_by(struct snapshot *snapshot, uint64_t control, const struct module *library,
                    const struct stack *stack);
