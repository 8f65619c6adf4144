#include "target/unwind/unwind.h"

#include "arch/code_patterns.h"
#include "base/text.h"
#include "target/unwind/code_step.h"
#include "target/unwind/go_step.h"
#include "target/unwind/goroutine.h"
#include "target/unwind/return_address.h"
#include "target/unwind/stack_scan.h"

enum { MOST_FRAMES = 1 << 20 };

/* A call that went to no code has left its return address, and nothing has run since. */
static bool step_by_return_address(struct snapshot *snapshot, const struct frame *frame, struct frame *caller)
{
    struct registers registers = frame->registers;
    if (!return_address_undo_call(snapshot, &registers))
        return false;
    *caller = frame_make(snapshot, &registers, false);
    return true;
}

/* glibc ends the rules for clone() just before its system call, since the new thread must not use them. They still
 * hold for the thread that made the call. */
static bool step_from_clone(struct snapshot *snapshot, const struct frame *frame, struct frame *caller)
{
    uint8_t code[SYSTEM_CALL_LENGTH];
    return frame->is_interrupted && snapshot_read(snapshot, frame_pc(frame) - sizeof code, code, sizeof code) &&
           code_is_system_call(code) && step_by_return_address(snapshot, frame, caller);
}

static bool step_by_code(struct snapshot *snapshot, struct frame *frame, struct frame *caller)
{
    struct registers registers;
    if (!frame->module || !code_step(snapshot, frame, &registers))
        return false;
    /* Go turns a fault into a call, as if from the instruction that faulted. */
    bool is_interrupted = frame->is_signal_frame || string_equals(frame_symbol(frame), "runtime.sigpanic");
    *caller = frame_make(snapshot, &registers, is_interrupted);
    return true;
}

static bool step(struct snapshot *snapshot, struct stack *stack, struct frame *frame, struct frame *caller)
{
    enum stack_end *end = &stack->end;
    if (!snapshot_is_code(snapshot, frame_site(frame))) {
        *end = snapshot_read(snapshot, frame_sp(frame), &(char){0}, 1) ? STACK_CORRUPT : STACK_UNREADABLE;
        return step_by_return_address(snapshot, frame, caller);
    }
    bool goes_on = false;
    if (go_step(snapshot, stack, frame, caller, end, &goes_on))
        return goes_on;
    return frame_step(snapshot, frame, caller, end) ||
           (*end == STACK_NO_RULES &&
            (step_by_code(snapshot, frame, caller) || step_from_clone(snapshot, frame, caller) ||
             goroutine_step(snapshot, stack, frame, caller, end)));
}

static struct stack unwind(struct snapshot *snapshot, struct frame frame, const struct thread *thread,
                           struct generated_code code)
{
    struct stack stack = {.end = STACK_UNREADABLE};
    for (bool goes_on = true; goes_on;) {
        if (stack.count == MOST_FRAMES) {
            stack.end = STACK_TOO_DEEP;
            return stack;
        }
        struct frame caller = {0};
        enum generated_step taken =
            code.step ? code.step(code.state, thread, &frame, &caller, &stack.end) : STEP_DECLINED;
        goes_on = taken == STEP_DECLINED ? step(snapshot, &stack, &frame, &caller) : taken == STEP_TAKEN;
        VECTOR_PUSH(&snapshot->arena, &stack, frame);
        frame = caller;
    }
    if (stack.end != STACK_COMPLETE)
        stack_scan(snapshot, &stack);
    return stack;
}

struct stack unwind_from(struct snapshot *snapshot, struct frame frame)
{
    return unwind(snapshot, frame, NULL, (struct generated_code){0});
}

struct stack unwind_thread_through(struct snapshot *snapshot, const struct thread *thread, struct generated_code code)
{
    if (thread->extent == REGISTERS_NONE)
        return (struct stack){.end = STACK_UNREADABLE};
    struct registers registers = thread_dwarf_registers(thread);
    return unwind(snapshot, frame_make(snapshot, &registers, true), thread, code);
}

struct stack unwind_thread(struct snapshot *snapshot, const struct thread *thread)
{
    return unwind_thread_through(snapshot, thread, (struct generated_code){0});
}
