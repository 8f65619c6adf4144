/* The stack of a thread in a snapshot. */
#pragma once

#include "target/unwind/frame.h"

/* The innermost frame first. After an end that is not complete, the remaining frames are guesses. */
struct stack {
    VECTOR_OF(struct frame);
    enum stack_end end;
};

/* It lives in the snapshot's arena. Reads no DWARF. */
struct stack unwind_thread(struct snapshot *snapshot, const struct thread *thread);
