/* Node passes values in handles: pointers to slots that the collector keeps up to date. A native frame may still hold
 * old ones, so the exception is known by what lies beside it. */
#include "managed/node/crash.h"

#include "base/text.h"
#include "machine/stack_frame.h"
#include "managed/node/errors.h"

#include <sys/syscall.h>

enum { LARGEST_FRAMES = 64 << 10, HANDLES_IN_BLOCK = 1024, MESSAGE_ARGUMENT = 32, ODDBALL_KIND = 40, KIND_OF_TRUE = 1 };

bool node_thread_is_failing(const struct thread *thread)
{
    return thread->extent != REGISTERS_NONE && thread_system_call(&thread->registers) == SYS_exit_group &&
           (uint8_t)thread_system_call_argument(&thread->registers, 0);
}

const struct frame *node_find_report(const struct stack *stack, size_t count)
{
    return node_find_frame(stack, count, "6errors24TriggerUncaughtExceptionEPN2v87IsolateENS1_5Local");
}

static uint64_t word_at(struct v8_memory *memory, uint64_t address)
{
    return address % WORD_BYTES ? 0 : v8_integer(memory, address, WORD_BYTES);
}

static bool is_boolean(struct v8_memory *memory, uint64_t value)
{
    return v8_type(memory, value) == memory->layout->told.oddball_type &&
           (uint32_t)v8_small(memory, value, ODDBALL_KIND) <= KIND_OF_TRUE;
}

static uint64_t end_of(const struct frame *frame)
{
    return frame_sp(frame) + smaller(frame->frame_address - frame_sp(frame), LARGEST_FRAMES);
}

/* The frame has called the program's handlers with an array of two handles: the exception, and whether it comes from a
 * promise. */
static const struct managed_exception *find_reported(struct node *node, const struct frame *frame)
{
    struct v8_memory *memory = &node->memory;
    for (uint64_t place = frame_sp(frame); place + WORD_BYTES < end_of(frame); place += WORD_BYTES) {
        uint64_t value = word_at(memory, word_at(memory, place));
        const struct managed_exception *found =
            value && is_boolean(memory, word_at(memory, word_at(memory, place + WORD_BYTES)))
                ? v8_read_thrown(memory, &node->lines, value)
                : NULL;
        if (found)
            return found;
    }
    return NULL;
}

/* JavaScript has passed the same two as arguments, which lie in the frames that follow the native ones. */
static const struct managed_exception *find_passed(struct node *node, const struct stack *stack, size_t first)
{
    struct v8_memory *memory = &node->memory;
    for (size_t index = first; index < smaller(first + 3, stack->count); index++)
        for (uint64_t place = frame_sp(&stack->items[index]); place < end_of(&stack->items[index]); place += WORD_BYTES)
            if (v8_type(memory, word_at(memory, place)) == node->layout.told.error_type &&
                is_boolean(memory, word_at(memory, place + WORD_BYTES)))
                return v8_read_thrown(memory, &node->lines, word_at(memory, place));
    return NULL;
}

/* V8 has since made a message about it, whose handle is among the next. */
static bool is_thrown(struct node *node, uint64_t handle)
{
    struct v8_memory *memory = &node->memory;
    uint64_t value = word_at(memory, handle);
    for (uint64_t index = 1; v8_type(memory, value) != V8_NO_TYPE && index < HANDLES_IN_BLOCK; index++) {
        uint64_t message = word_at(memory, handle + WORD_BYTES * index);
        if (v8_type(memory, message) == node->layout.told.message_type)
            return v8_field(memory, message, MESSAGE_ARGUMENT) == value;
    }
    return false;
}

/* The thrower keeps a handle of the exception, in a register or in its frame. */
static const struct managed_exception *find_thrown(struct node *node, const struct frame *thrower)
{
    struct v8_memory *memory = &node->memory;
    uint64_t handle = 0;
    for (unsigned number = 0; !handle && number < DWARF_PC; number++)
        if (thrower->registers.known >> number & 1 && is_thrown(node, thrower->registers.values[number]))
            handle = thrower->registers.values[number];
    for (uint64_t place = frame_sp(thrower); !handle && place < end_of(thrower); place += WORD_BYTES)
        if (is_thrown(node, word_at(memory, place)))
            handle = word_at(memory, place);
    return handle ? v8_read_thrown(memory, &node->lines, word_at(memory, handle)) : NULL;
}

static struct managed_crash unhandled(const struct managed_exception *exception)
{
    bool is_overflow = exception && exception->message && string_equals(exception->type, "RangeError") &&
                       string_equals(exception->message, "Maximum call stack size exceeded");
    return (struct managed_crash){is_overflow ? MANAGED_CRASH_STACK_OVERFLOW : MANAGED_CRASH_UNHANDLED, exception};
}

struct managed_crash node_crash_of(struct node *node, const struct thread *thread, const struct stack *stack)
{
    const struct frame *frame = node_thread_is_failing(thread) ? node_find_report(stack, stack->count) : NULL;
    if (frame)
        return unhandled(find_reported(node, frame));
    int signal = node->memory.snapshot->signal.si_signo;
    size_t native = signal == SIGABRT || signal == SIGTRAP || signal == SIGILL ? node_count_native(node, stack) : 0;
    if (node_find_frame(stack, native, "4node15OOMErrorHandler") ||
        node_find_frame(stack, native, "23FatalProcessOutOfMemory"))
        return (struct managed_crash){MANAGED_CRASH_HEAP_EXHAUSTED};
    /* These two are for --abort-on-uncaught-exception. */
    frame = node_find_frame(stack, native, "7Isolate20CreateMessageOrAbort");
    if (frame && frame + 1 < stack->items + native)
        return unhandled(find_thrown(node, frame + 1));
    if (node_find_frame(stack, native, "24TriggerUncaughtExceptionERKN2v820FunctionCallbackInfo"))
        return unhandled(find_passed(node, stack, native));
    return (struct managed_crash){MANAGED_CRASH_NONE};
}
