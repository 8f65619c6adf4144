/* The processor's last trap, as a signal frame records it. Each processor implements it in tools/saved_trap.c. */
#pragma once

#include "target/unwind/frame.h"

struct saved_trap {
    enum { TRAP_OTHER, TRAP_DIVIDE, TRAP_OPCODE, TRAP_PROTECTION, TRAP_PAGE } kind;
    uint64_t address; /* for TRAP_PAGE; otherwise 0 */
};

struct saved_trap saved_trap_read(struct snapshot *snapshot, const struct frame *signal_frame);
/* The signal itself, which the frame holds only if the handler was installed with SA_SIGINFO. */
siginfo_t saved_signal_read(struct snapshot *snapshot, const struct frame *signal_frame);
/* The same for a handler that has just returned to this frame, and whose own is still below it on the stack. */
siginfo_t saved_signal_below(struct snapshot *snapshot, const struct frame *interrupted);
