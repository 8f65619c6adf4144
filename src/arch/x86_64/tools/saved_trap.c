/* Reads the x86-64 exception vector and CR2 from a ucontext_t. */
#include "tools/analyze/crash/saved_trap.h"

#include "machine/signal_frame.h"

#include <ucontext.h>

enum { VECTOR_DIVIDE = 0, VECTOR_OPCODE = 6, VECTOR_PROTECTION = 13, VECTOR_PAGE = 14 };

static uint64_t saved_register(struct snapshot *snapshot, const struct frame *signal_frame, int number)
{
    uint64_t registers = frame_sp(signal_frame) + offsetof(ucontext_t, uc_mcontext.gregs);
    return snapshot_integer(snapshot, registers + number * sizeof(greg_t), sizeof(greg_t));
}

struct saved_trap saved_trap_read(struct snapshot *snapshot, const struct frame *signal_frame)
{
    switch (saved_register(snapshot, signal_frame, REG_TRAPNO)) {
    case VECTOR_DIVIDE:
        return (struct saved_trap){TRAP_DIVIDE};
    case VECTOR_OPCODE:
        return (struct saved_trap){TRAP_OPCODE};
    case VECTOR_PROTECTION:
        return (struct saved_trap){TRAP_PROTECTION};
    case VECTOR_PAGE:
        return (struct saved_trap){TRAP_PAGE, saved_register(snapshot, signal_frame, REG_CR2)};
    default:
        return (struct saved_trap){TRAP_OTHER};
    }
}

/* It follows the kernel's ucontext, whose set of signals is one word. */
siginfo_t saved_signal_read(struct snapshot *snapshot, const struct frame *signal_frame)
{
    siginfo_t signal;
    uint64_t address = frame_sp(signal_frame) + offsetof(ucontext_t, uc_sigmask) + sizeof(uint64_t);
    bool is_read = snapshot_read(snapshot, address, &signal, sizeof signal);
    return is_read && signal.si_signo > 0 && signal.si_signo < NSIG ? signal : (siginfo_t){0};
}

siginfo_t saved_signal_below(struct snapshot *snapshot, const struct frame *interrupted)
{
    enum { LARGEST_SIGNAL_FRAME = 16 << 10, FRAME_ALIGNMENT = 16 };
    uint64_t top = (frame_sp(interrupted) - RED_ZONE) / FRAME_ALIGNMENT * FRAME_ALIGNMENT;
    for (uint64_t depth = 0; depth < LARGEST_SIGNAL_FRAME; depth += FRAME_ALIGNMENT) {
        struct frame frame = {0};
        frame.registers.values[DWARF_SP] = top - depth;
        if (saved_register(snapshot, &frame, REG_CSGSFS) == SIGNAL_FRAME_MARK &&
            saved_register(snapshot, &frame, REG_RSP) == frame_sp(interrupted) &&
            saved_register(snapshot, &frame, REG_RIP) == frame_pc(interrupted))
            return saved_signal_read(snapshot, &frame);
    }
    return (siginfo_t){0};
}
