/* The frames of a stack in a snapshot, and the step from one to its caller. */
#pragma once

#include "target/snapshot.h"

struct frame {
    struct registers registers;  /* the pc and the stack pointer, and the others that can be recovered */
    const struct module *module; /* or NULL */
    uint64_t frame_address;      /* the CFA, or 0 */
    bool is_interrupted;         /* the pc is the next instruction to run, not a return address */
    bool is_signal_frame;        /* the kernel made it, to run a handler, and it starts with a ucontext_t */
    bool is_guess;
    const char *generated; /* what a runtime calls the code, if it is its own, such as "interpreter"; or NULL */
};

/* Why unwinding by the rules stopped. */
enum stack_end {
    STACK_COMPLETE,
    STACK_CORRUPT,    /* a return address leads to no code, or a frame is not where it could be */
    STACK_NO_RULES,   /* the code has no unwind tables, or its file is missing */
    STACK_UNREADABLE, /* the snapshot lacks memory or a register */
    STACK_TOO_DEEP,
};

/* The innermost frame first. After an end that is not complete, the remaining frames are guesses. */
struct stack {
    VECTOR_OF(struct frame);
    enum stack_end end;
};

static inline uint64_t frame_pc(const struct frame *frame)
{
    return frame->registers.values[DWARF_PC];
}

static inline uint64_t frame_sp(const struct frame *frame)
{
    return frame->registers.values[DWARF_SP];
}

/* An address within the instruction that the frame is at: a call can be the last of its function. */
static inline uint64_t frame_site(const struct frame *frame)
{
    return frame_pc(frame) - !frame->is_interrupted;
}

/* The symbol in the module's own file that covers the frame, not demangled; or "". */
const char *frame_symbol(const struct frame *frame);
struct dwarf_machine frame_machine(struct snapshot *snapshot, const struct frame *frame);

struct frame frame_make(const struct snapshot *snapshot, const struct registers *registers, bool is_interrupted);
/* Completes `frame`, and finds its caller. False if there is none, and `*end` says why. */
bool frame_step(struct snapshot *snapshot, struct frame *frame, struct frame *caller, enum stack_end *end);
