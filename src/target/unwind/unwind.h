/* The stack of a thread in a snapshot. */
#pragma once

#include "target/unwind/frame.h"

/* The way through a runtime's own code. */
struct generated_code {
    /* Is asked of each frame first, and may set its `generated`. With STEP_DECLINED the usual rules apply. STEP_TAKEN
     * gives the caller, and STEP_ENDED says in `*end` why there is none. */
    enum generated_step {
        STEP_DECLINED,
        STEP_TAKEN,
        STEP_ENDED
    } (*step)(void *state, const struct thread *thread, struct frame *frame, struct frame *caller, enum stack_end *end);
    void *state;
};

/* It lives in the snapshot's arena. Reads no DWARF but .debug_frame. */
struct stack unwind_thread(struct snapshot *snapshot, const struct thread *thread);
struct stack unwind_thread_through(struct snapshot *snapshot, const struct thread *thread, struct generated_code code);
/* The same for a stack that no thread is on, from its innermost frame. */
struct stack unwind_from(struct snapshot *snapshot, struct frame frame);
