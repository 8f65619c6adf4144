#include "managed/dotnet/exceptions.h"

#include "base/text.h"
#include "image/unwind/eh_frame.h"
#include "managed/dotnet/methods.h"
#include "managed/dotnet/types.h"
#include "target/c_library.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { LONGEST_MESSAGE = 4096, MOST_CAUSES = 16, MOST_FRAMES = 1 << 14, TRACE_HEADER_BYTES = 16 };

/* A trace is an array of bytes, with a count at the start of its header. */
struct trace_element {
    uint64_t site, stack_pointer, method, flags;
};

/* From .NET 9, a trace with code that may be unloaded is the first item of an array that keeps that code alive. */
static void read_trace(struct dotnet *dotnet, uint64_t array, struct managed_frames *out)
{
    if (object_class_named(dotnet, array, "System.Object[]"))
        array = dotnet_word(dotnet, array + ARRAY_ITEMS);
    struct trace_element element;
    uint64_t room = snapshot_integer(dotnet->snapshot, array + ARRAY_LENGTH, sizeof(uint32_t)) / sizeof element;
    uint64_t count = smaller(snapshot_integer(dotnet->snapshot, array + ARRAY_ITEMS, sizeof(uint32_t)), room);
    for (size_t index = 0; index < smaller(count, MOST_FRAMES); index++) {
        uint64_t address = array + ARRAY_ITEMS + TRACE_HEADER_BYTES + index * sizeof element;
        if (!snapshot_read(dotnet->snapshot, address, &element, sizeof element))
            break;
        struct managed_frame frame = method_frame_at(dotnet, element.site, element.method);
        frame.function = frame.function ?: "[unknown]";
        managed_frames_add(dotnet->arena, out, frame);
    }
}

const struct managed_exception *dotnet_exception_at(struct dotnet *dotnet, uint64_t object)
{
    const struct managed_exception *first = NULL;
    const struct managed_exception **link = &first;
    for (size_t count = 0; count < MOST_CAUSES; count++) {
        struct dotnet_type *class = object_class_named(dotnet, object, "System.Exception");
        if (!class)
            break;
        struct managed_exception *exception = ARENA_NEW(dotnet->arena, struct managed_exception);
        exception->type = type_of_object(dotnet, object)->name;
        exception->message =
            dotnet_string(dotnet, object_field(dotnet, class, object, "_message", sizeof object), LONGEST_MESSAGE);
        read_trace(dotnet, object_field(dotnet, class, object, "_stackTrace", sizeof object), &exception->trace);
        object = object_field(dotnet, class, object, "_innerException", sizeof object);
        *link = exception;
        link = &exception->cause;
    }
    return first;
}

/* The first frame that is of neither the C library nor the runtime, or that is a signal's; or the end. NULL unless the
 * runtime has called the C library. */
static const struct frame *pass_runtime(const struct module *runtime, const struct stack *stack)
{
    const struct frame *frame = stack->items;
    const struct frame *end = frame + stack->count;
    while (frame < end && frame->module && c_library_is_module(frame->module))
        frame++;
    if (frame == end || frame->module != runtime)
        return NULL;
    while (frame < end && frame->module && !frame->is_signal_frame)
        frame++;
    return frame;
}

/* The function that runs createdump has no symbol, but no other lets a child trace the process. */
static bool runs_createdump(const struct module *runtime, const struct frame *frame)
{
    enum { LONGEST_FUNCTION = 4096 };
    uint8_t code[LONGEST_FUNCTION];
    struct frame_range range;
    if (frame->module != runtime || !runtime->image ||
        !frame_range_look_up(runtime->image, frame_site(frame) - runtime->bias, &range))
        return false;
    size_t size = elf_image_read(runtime->image, range.start, code, smaller(range.end - range.start, sizeof code));
    return memmem(code, size, &(uint32_t){PR_SET_PTRACER}, sizeof(uint32_t));
}

/* The thread comes to wait for createdump, and for no other child. But that may stop it at any point after the fork. */
static bool is_being_dumped(const struct module *runtime, const struct thread *thread, const struct stack *stack)
{
    const struct frame *end = pass_runtime(runtime, stack);
    for (const struct frame *frame = stack->items; end && frame < end; frame++)
        if (thread_unfinished_call(thread) == SYS_wait4 || runs_createdump(runtime, frame))
            return true;
    return false;
}

/* The runtime runs createdump for a client of its diagnostics too, from a thread that has no other frames. */
const struct thread *dotnet_dying_thread(struct snapshot *snapshot)
{
    struct coreclr coreclr = {0};
    error_free(coreclr_find(snapshot->space, &coreclr));
    VECTOR_EACH(thread, &snapshot->threads) {
        long call = thread_unfinished_call(thread);
        if (!coreclr.module || (call != SYS_wait4 && (call >= 0 || thread->extent != REGISTERS_ALL)))
            continue;
        struct stack stack = unwind_thread(snapshot, thread);
        if (is_being_dumped(coreclr.module, thread, &stack) &&
            pass_runtime(coreclr.module, &stack) < stack.items + stack.count)
            return thread;
    }
    return NULL;
}

/* The frame that has called Environment.FailFast(); or NULL. In .NET 8 that method is native, and only the runtime's
 * record of the transition names it. */
static const struct managed_frame *caller_of_fail_fast(struct dotnet *dotnet, const struct dotnet_thread *thread)
{
    static const char fail_fast[] = "System.Environment.FailFast";
    const struct managed_frames *frames = &thread->managed.frames;
    bool has_called = string_starts_with(thread_transition(dotnet, thread), fail_fast);
    VECTOR_EACH(frame, frames) {
        if (string_starts_with(frame->function, fail_fast))
            has_called = true;
        else if (has_called || !frame->is_library)
            return has_called ? frame : NULL;
    }
    return NULL;
}

static const char *find_last_words(struct dotnet *dotnet, const struct dotnet_thread *thread,
                                   const struct managed_frame *caller)
{
    return dotnet_string(dotnet, thread_find_object(dotnet, thread, caller->anchor - 1, "System.String"),
                         LONGEST_MESSAGE);
}

/* The runtime forgets an exception once it has been handled. It has one ready for each of its own failures. */
struct managed_crash dotnet_crash_of(struct dotnet *dotnet, const struct dotnet_thread *thread)
{
    const struct stack *stack = thread->stack;
    const siginfo_t *signal = &dotnet->snapshot->signal;
    const struct thread *first = dotnet->snapshot->threads.items;
    bool is_dumped = is_being_dumped(dotnet->coreclr.module, first, stack);
    /* Native code that the program calls may abort too, even while an exception is being handled. */
    bool has_given_up = is_dumped || (thread_unfinished_call(first) < 0 && signal->si_signo == SIGABRT);
    const struct frame *frame = has_given_up ? pass_runtime(dotnet->coreclr.module, stack) : NULL;
    if (!frame)
        return (struct managed_crash){MANAGED_CRASH_NONE};
    size_t next = frame - stack->items + 1;
    if (next < stack->count && frame->is_signal_frame)
        return (struct managed_crash){is_dumped && signal->si_signo ? MANAGED_CRASH_NATIVE_FAULT : MANAGED_CRASH_NONE,
                                      .fault = *signal, next};
    const struct managed_exception *exception =
        dotnet_exception_at(dotnet, dotnet_word(dotnet, thread->data.last_thrown_handle));
    bool is_fatal = exception && string_equals(exception->type, "System.ExecutionEngineException");
    const struct managed_frame *caller = caller_of_fail_fast(dotnet, thread);
    if (caller || is_fatal)
        return (struct managed_crash){MANAGED_CRASH_FATAL_ERROR, is_fatal ? NULL : exception,
                                      caller ? find_last_words(dotnet, thread, caller) : NULL};
    if (!exception)
        return (struct managed_crash){signal->si_signo ? MANAGED_CRASH_NONE : MANAGED_CRASH_FATAL_ERROR};
    if (string_equals(exception->type, "System.StackOverflowException"))
        return (struct managed_crash){MANAGED_CRASH_STACK_OVERFLOW};
    bool is_exhausted = string_equals(exception->type, "System.OutOfMemoryException");
    return (struct managed_crash){is_exhausted ? MANAGED_CRASH_HEAP_EXHAUSTED : MANAGED_CRASH_UNHANDLED, exception};
}
