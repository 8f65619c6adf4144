/* A panic of Rust's or Go's, or a fatal error of Go's runtime. It is read from memory, and needs no symbols. */
#pragma once

#include "target/unwind/frame.h"

struct panic {
    const char *message;  /* or NULL, if its value is no text */
    const char *location; /* as file:line:column, if the language has kept that; or NULL */
    size_t frame;         /* the frames below this one are the runtime's */
    enum {
        PANIC_PLAIN,
        PANIC_UNWOUND, /* so the stack shows where that had to stop, and not where it began */
        PANIC_FATAL_ERROR,
        PANIC_DEADLOCK,
    } kind;
};

/* False if the thread with this stack is in no panic. */
bool rust_panic_find(struct snapshot *snapshot, const struct stack *stack, struct panic *out);
/* Whether the symbols show that a panic of Rust's has begun, and does not yet unwind. */
bool rust_panic_has_begun(const struct stack *stack);

/* Text that is not ended by a NUL, cut short if it is long; or NULL. */
const char *panic_text(struct snapshot *snapshot, uint64_t address, uint64_t length);
