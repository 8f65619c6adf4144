#include "managed/jvm/crashes.h"

#include "base/text.h"
#include "machine/stack_frame.h"
#include "managed/jvm/exceptions.h"
#include "managed/jvm/objects.h"

enum { LONGEST_MESSAGE = 1024, MOST_VM_FRAMES = 32 };

/* The VM's own frames are told by symbols, which a stripped file lacks. */
static const struct frame *find_vm_frame(const struct stack *stack, const char *symbol)
{
    for (size_t index = 0; index < smaller(stack->count, MOST_VM_FRAMES) && !stack->items[index].generated; index++)
        if (!stack->items[index].is_guess && string_starts_with(frame_symbol(&stack->items[index]), symbol))
            return &stack->items[index];
    return NULL;
}

static bool has_lacked_memory(struct jvm *jvm)
{
    return jvm->layout->lacked_memory && jvm_int(jvm, jvm->layout->lacked_memory);
}

/* The function that reports it may exit by a jump, and so have no frame. */
static bool is_out_of_memory(struct jvm *jvm, const struct stack *stack)
{
    return find_vm_frame(stack, "_Z25report_java_out_of_memory") ||
           (jvm->layout->exits_without_memory && has_lacked_memory(jvm) && find_vm_frame(stack, "_exit"));
}

/* The VM hands it to a method of the thread, which is then the outermost, and too seldom called to be compiled. Just
 * before that, it is still pending. Returns whether there is one, though it may not be readable. */
static bool find_uncaught(struct jvm *jvm, const struct jvm_thread *thread, uint64_t *out)
{
    const struct managed_frames *frames = &thread->managed.frames;
    *out = jvm_word(jvm, thread->address + jvm->layout->thread_exception);
    if (!frames->count)
        return *out && (find_vm_frame(thread->stack, "_ZN10JavaThread4exit") ||
                        find_vm_frame(thread->stack, "jni_DetachCurrentThread"));
    if (thread->managed.is_cut ||
        !string_equals(frames->items[frames->count - 1].function, "java.lang.Thread.dispatchUncaughtException"))
        return false;
    *out = 0;
    VECTOR_EACH(activation, &thread->activations)
        if (activation->sp == frames->items[frames->count - 1].anchor && activation->site.kind == JVM_INTERPRETED)
            *out = jvm_word(jvm, jvm_first_local(jvm, activation) - WORD_BYTES);
    return true;
}

static struct managed_crash crash_of_uncaught(struct jvm *jvm, uint64_t object)
{
    struct jvm_class *class = jvm_class_of(jvm, object);
    return (struct managed_crash){jvm_class_is(jvm, class, "java.lang.OutOfMemoryError") ? MANAGED_CRASH_HEAP_EXHAUSTED
                                  : jvm_class_is(jvm, class, "java.lang.StackOverflowError")
                                      ? MANAGED_CRASH_STACK_OVERFLOW
                                      : MANAGED_CRASH_UNHANDLED,
                                  jvm_exception_at(jvm, object)};
}

static uint64_t error_variable(struct jvm *jvm, const char *symbol)
{
    uint64_t address = snapshot_find_symbol(jvm->snapshot, symbol);
    return address ? jvm_word(jvm, address) : 0;
}

static const char *fatal_message(struct jvm *jvm)
{
    uint64_t detail = snapshot_find_symbol(jvm->snapshot, "_ZN7VMError11_detail_msgE");
    return (detail ? snapshot_string(jvm->snapshot, detail, LONGEST_MESSAGE) : NULL)
               ?: snapshot_string(jvm->snapshot, error_variable(jvm, "_ZN7VMError8_messageE"), LONGEST_MESSAGE);
}

/* The VM's handler can fault again as it writes its report, so the fault is at the outermost signal. */
static size_t find_fault(const struct stack *stack)
{
    size_t found = 0;
    for (size_t index = 0; index + 1 < stack->count && !stack->items[index].generated; index++)
        if (stack->items[index].is_signal_frame)
            found = index + 1;
    return found;
}

struct managed_crash jvm_crash_of(struct jvm *jvm, const struct jvm_thread *thread, const struct stack *stack)
{
    if (is_out_of_memory(jvm, stack))
        return (struct managed_crash){MANAGED_CRASH_HEAP_EXHAUSTED, .message = fatal_message(jvm)};
    bool has_failed = jvm_word(jvm, jvm->layout->failed_thread);
    struct managed_crash fault = {MANAGED_CRASH_NATIVE_FAULT, .fault_frame = find_fault(stack)};
    if (has_failed && fault.fault_frame)
        return fault;
    if (has_failed)
        return (struct managed_crash){MANAGED_CRASH_FATAL_ERROR, .message = fatal_message(jvm)};
    /* Another signal, during the handler of an exception, is a crash of its own. */
    int signal = jvm->snapshot->signal.si_signo;
    uint64_t exception = 0;
    if (thread && (!signal || signal == SIGTRAP) && find_uncaught(jvm, thread, &exception))
        return crash_of_uncaught(jvm, exception);
    return (struct managed_crash){MANAGED_CRASH_NONE};
}

static bool is_dying(struct jvm *jvm, struct jvm_thread *thread, const struct thread *native)
{
    enum { IN_VM = 6 };
    jvm_thread_read_java_frames(jvm, thread, native);
    if (find_uncaught(jvm, thread, &(uint64_t){0}))
        return true;
    if (!has_lacked_memory(jvm) || jvm_int(jvm, thread->address + jvm->layout->thread_state) != IN_VM)
        return false;
    if (native->extent != REGISTERS_ALL) /* as when this is asked of a process that is exiting */
        return jvm->layout->exits_without_memory;
    struct stack stack = unwind_thread_through(jvm->snapshot, native, jvm_generated_code(jvm));
    return is_out_of_memory(jvm, &stack);
}

const struct thread *jvm_dying_thread(struct jvm *jvm, const struct jvm_threads *threads)
{
    const struct jvm_layout *layout = jvm->layout;
    uint64_t failed = jvm_word(jvm, layout->failed_thread);
    pid_t failed_id = failed ? jvm_int(jvm, jvm_word(jvm, failed + layout->thread_native) + layout->native_id) : 0;
    if (jvm->snapshot->signal.si_signo)
        return NULL;
    VECTOR_EACH(native, &jvm->snapshot->threads) {
        struct jvm_thread *thread = jvm_thread_with_id(threads, native->inner_id);
        if (failed ? native->inner_id == failed_id : thread && is_dying(jvm, thread, native))
            return native;
    }
    return NULL;
}
