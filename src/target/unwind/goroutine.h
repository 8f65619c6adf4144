/* Goroutines, and the steps through their stacks that a function's instructions do not show. No symbols are needed. */
#pragma once

#include "target/unwind/frame.h"

/* The start of runtime.g, whose layout compiled code and cgo rely on. */
struct goroutine {
    uint64_t stack_start, stack_end, guards[2], panic, deferred, thread;
    uint64_t sp, pc, self, context, more[3]; /* saved when it last left its stack */
};

bool module_is_go(const struct module *module);

/* False if there is none at `address`. */
bool goroutine_read(struct snapshot *snapshot, uint64_t address, struct goroutine *out);
/* The one whose stack holds the frame, if a register points at it. */
bool goroutine_of_frame(struct snapshot *snapshot, const struct frame *frame, struct goroutine *out);
/* Its innermost frame, if it is not running. */
struct frame goroutine_saved_frame(struct snapshot *snapshot, const struct goroutine *goroutine);

/* Steps from a frame of Go's by the frame pointer, or from a thread's system stack to the goroutine for which it works.
 * `inner` are the frames so far. Without a caller, it sets `*end` if the stack is complete. */
bool goroutine_step(struct snapshot *snapshot, const struct stack *inner, struct frame *frame, struct frame *caller,
                    enum stack_end *end);
