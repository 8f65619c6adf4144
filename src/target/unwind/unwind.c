#include "target/unwind/unwind.h"

#include "target/unwind/stack_scan.h"

enum { MOST_FRAMES = 1 << 20, SYSCALL_SIZE = 2 };

/* A call that went to no code has pushed its return address, and nothing has run since. */
static bool step_from_nowhere(struct snapshot *snapshot, const struct frame *frame, struct frame *caller)
{
    uint64_t address = snapshot_integer(snapshot, frame_sp(frame), sizeof address);
    if (!stack_scan_follows_call(snapshot, address))
        return false;
    struct registers registers = frame->registers;
    registers_set(&registers, DWARF_PC, address);
    registers_set(&registers, DWARF_SP, frame_sp(frame) + sizeof address);
    *caller = frame_make(snapshot, &registers, false);
    return true;
}

/* glibc ends the rules for clone() just before its system call, since the new thread must not use them. They still
 * hold for the thread that made the call. */
static bool step_from_clone(struct snapshot *snapshot, const struct frame *frame, struct frame *caller)
{
    enum { SYSCALL = 0x050f };
    return frame->is_interrupted && snapshot_integer(snapshot, frame_pc(frame) - SYSCALL_SIZE, 2) == SYSCALL &&
           step_from_nowhere(snapshot, frame, caller);
}

static bool step(struct snapshot *snapshot, struct frame *frame, struct frame *caller, enum stack_end *end)
{
    if (!snapshot_is_code(snapshot, frame_site(frame))) {
        *end = snapshot_read(snapshot, frame_sp(frame), &(char){0}, 1) ? STACK_CORRUPT : STACK_UNREADABLE;
        return step_from_nowhere(snapshot, frame, caller);
    }
    return frame_step(snapshot, frame, caller, end) ||
           (*end == STACK_NO_RULES && step_from_clone(snapshot, frame, caller));
}

struct stack unwind_thread(struct snapshot *snapshot, const struct thread *thread)
{
    struct stack stack = {.end = STACK_UNREADABLE};
    if (thread->extent == REGISTERS_NONE)
        return stack;
    struct registers registers = thread_registers(thread);
    struct frame frame = frame_make(snapshot, &registers, true);
    for (bool goes_on = true; goes_on;) {
        if (stack.count == MOST_FRAMES) {
            stack.end = STACK_TOO_DEEP;
            return stack;
        }
        struct frame caller = {0};
        goes_on = step(snapshot, &frame, &caller, &stack.end);
        VECTOR_PUSH(&snapshot->arena, &stack, frame);
        frame = caller;
    }
    if (stack.end != STACK_COMPLETE)
        stack_scan(snapshot, &stack);
    return stack;
}
