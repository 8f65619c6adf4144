#include "managed/python/death.h"

#include "base/text.h"
#include "image/elf/elf_symbols.h"
#include "managed/python/exceptions.h"
#include "managed/python/state_layout.h"

#include <ctype.h>

enum { SEARCHED_FRAMES = 16, LONGEST_MESSAGE = 512 };

static uint64_t sys_of(struct python *python, const struct python_thread *thread)
{
    struct python_memory *memory = &python->memory;
    const struct python_state_layout *layout = python_state_layout_of(memory->layout->minor);
    uint64_t offset = layout->sys ?: python_word(memory, python->runtime + layout->told_sys);
    return python_word(memory, python_word(memory, thread->state + PYTHON_THREAD_INTERPRETER) + offset);
}

static const struct managed_frame *outermost(const struct managed_frames *frames)
{
    return frames->count ? &frames->items[frames->count - 1] : NULL;
}

static bool starts_program(const struct managed_frame *frame)
{
    return frame && (string_equals(frame->function, "<module>") ||
                     (frame->is_library && string_equals(frame->function, "_run_module_as_main")));
}

static bool has_frame_of(const struct stack *stack, const char *symbol)
{
    VECTOR_EACH(frame, stack)
        if (string_equals(frame_symbol(frame), symbol))
            return true;
    return false;
}

/* sys.last_value is set before the exception is shown. A prompt, a test runner or a program that embeds Python sets it
 * too, and goes on. */
static const struct managed_exception *find_fatal(struct python *python, const struct python_thread *thread)
{
    struct python_memory *memory = &python->memory;
    if (starts_program(outermost(&thread->managed.frames)) || thread->managed.is_cut)
        return NULL;
    uint64_t sys = sys_of(python, thread);
    const struct managed_exception *exception = python_exception(python, python_item(memory, sys, "last_value"));
    return exception && starts_program(outermost(&exception->trace)) && !python_item(memory, sys, "ps1") ? exception
                                                                                                         : NULL;
}

bool python_has_died(struct python *python, const struct python_thread *thread, const struct stack *stack)
{
    return find_fatal(python, thread) &&
           (!stack || has_frame_of(stack, "Py_RunMain") || has_frame_of(stack, "Py_BytesMain"));
}

/* threading catches what a thread has not, and calls its hook. The hook may be handling another exception by now. */
static const struct managed_exception *find_in_hook(struct python *python, const struct python_thread *thread)
{
    struct python_memory *memory = &python->memory;
    const struct managed_frames *frames = &thread->managed.frames;
    if (frames->count < 3 || !python_frame_is(&frames->items[frames->count - 3], "threading.py",
                                              "_make_invoke_excepthook.<locals>.invoke_excepthook"))
        return NULL;
    uint64_t handled =
        python_word(memory, thread->state + python_state_layout_of(memory->layout->minor)->thread_handled);
    const struct managed_exception *exception = python_exception(python, python_word(memory, handled));
    while (exception && !(exception->trace.count &&
                          python_frame_is(outermost(&exception->trace), "threading.py", "Thread._bootstrap_inner")))
        exception = exception->cause;
    return exception;
}

static const char *text_at(struct snapshot *snapshot, uint64_t address)
{
    const char *text = snapshot_is_code(snapshot, address) ? NULL : snapshot_string(snapshot, address, LONGEST_MESSAGE);
    for (const char *next = text; next && *next; next++)
        if (!isprint((unsigned char)*next) && !isspace((unsigned char)*next))
            return NULL;
    return text && strlen(text) > 2 ? text : NULL;
}

/* The message is written and then forgotten. But the function that was given it has kept it, and the name of its
 * caller, in registers of its own while it asked for the descriptor of stderr. */
static const char *recover_message(struct snapshot *snapshot, const struct frame *frame, size_t expected)
{
    const char *texts[DWARF_REGISTERS];
    size_t count = 0;
    for (size_t index = 0; index < DWARF_PC; index++) {
        uint64_t value = frame->registers.values[index];
        bool is_own = frame->registers.known >> index & 1 && value != frame[1].registers.values[index];
        if (is_own && index != DWARF_SP && (texts[count] = text_at(snapshot, value)))
            count++;
    }
    if (count == 1 && (expected == 1 || strchr(texts[0], ' ')))
        return texts[0];
    if (count != 2 || expected != 2 || !strchr(texts[0], ' ') == !strchr(texts[1], ' '))
        return NULL;
    bool is_swapped = strchr(texts[0], ' ');
    return arena_format(&snapshot->arena, "%s: %s", texts[is_swapped], texts[!is_swapped]);
}

static bool find_fatal_error(struct snapshot *snapshot, const struct stack *stack, struct managed_crash *out)
{
    for (size_t index = 0; index + 1 < smaller(stack->count, SEARCHED_FRAMES); index++) {
        const char *symbol = frame_symbol(&stack->items[index]);
        size_t expected = string_equals(symbol, "Py_FatalError") + 2 * string_equals(symbol, "_Py_FatalErrorFunc");
        if (!expected && !string_equals(symbol, "_Py_FatalErrorFormat"))
            continue;
        const char *message = expected ? recover_message(snapshot, &stack->items[index], expected) : NULL;
        *out = (struct managed_crash){
            MANAGED_CRASH_FATAL_ERROR,
            .message = arena_format(&snapshot->arena, "Fatal Python error%s%s", message ? ": " : "", message ?: "")};
        return true;
    }
    return false;
}

/* As by os.abort(), and not for a check of the C library's own. */
static bool has_aborted_itself(const struct stack *stack)
{
    for (size_t index = 0; index + 1 < smaller(stack->count, SEARCHED_FRAMES); index++) {
        const struct module *caller = stack->items[index + 1].module;
        if (string_equals(frame_symbol(&stack->items[index]), "abort"))
            return caller && caller->image && elf_symbol_named(caller->image, "_PyRuntime");
    }
    return false;
}

static struct managed_crash unhandled(const struct managed_exception *exception)
{
    const char *type = exception ? exception->type : "";
    return (struct managed_crash){string_equals(type, "MemoryError")      ? MANAGED_CRASH_HEAP_EXHAUSTED
                                  : string_equals(type, "RecursionError") ? MANAGED_CRASH_STACK_OVERFLOW
                                                                          : MANAGED_CRASH_UNHANDLED,
                                  exception};
}

struct managed_crash python_crash(struct python *python, const struct python_thread *thread, const struct stack *stack)
{
    struct snapshot *snapshot = python->memory.snapshot;
    struct managed_crash crash = {MANAGED_CRASH_NONE};
    int signal = snapshot->signal.si_signo;
    if ((signal == SIGABRT && find_fatal_error(snapshot, stack, &crash)) || !thread)
        return crash;
    if (snapshot->raised.kind) {
        const struct managed_exception *exception = snapshot->raised.address
                                                        ? python_exception(python, snapshot->raised.address)
                                                        : python_exception_in_flight(python, thread);
        return snapshot->raised.kind == RAISED_UNHANDLED ? unhandled(exception)
                                                         : (struct managed_crash){MANAGED_CRASH_THROWN, exception};
    }
    if (signal && !(signal == SIGABRT && has_aborted_itself(stack)))
        return crash;
    const struct managed_exception *exception =
        python_has_died(python, thread, stack) ? find_fatal(python, thread) : find_in_hook(python, thread);
    return exception ? unhandled(exception) : crash;
}
