#include "tools/analyze/backtrace.h"

#include "base/text.h"
#include "image/elf/demangle.h"
#include "image/unwind/eh_frame.h"
#include "target/c_library.h"
#include "target/symbols/module_debug_info.h"
#include "target/unwind/goroutine.h"
#include "tools/guard/preload/abi.h"

#include <inttypes.h>
#include <string.h>

enum { LONGEST_PERIOD = 32, FEWEST_TURNS = 3, FEWEST_FOLDED = 8, MOST_INNER = 200, MOST_OUTER = 20 };

static struct activation activate(struct snapshot *snapshot, const struct frame *frame)
{
    static struct source_frame nameless;
    static const struct source_frames unknown = {&nameless, 1};
    const struct module *module = frame->module;
    if (!module || !module->image)
        return (struct activation){&unknown};
    uint64_t address = (frame->is_signal_frame ? frame_pc(frame) : frame_site(frame)) - module->bias;
    return (struct activation){module_source(module, address, NULL), address, frame_machine(snapshot, frame)};
}

static void add_calls(struct snapshot *snapshot, const struct stack *stack, size_t index, bool with_arguments,
                      size_t *number, struct backtrace *out)
{
    const struct frame *frame = &stack->items[index];
    struct activation activation = activate(snapshot, frame);
    struct registers passed = {0};
    with_arguments &= !frame->is_guess;
    if (with_arguments && index + 1 < stack->count && !frame[1].is_guess) {
        struct activation caller = activate(snapshot, frame + 1);
        passed = arguments_passed(&caller, &activation);
    }
    activation.machine.entered = &passed;
    for (size_t depth = 0; depth < activation.frames->count; depth++) {
        const struct source_frame *source = &activation.frames->items[depth];
        struct call call = {(*number)++,  frame,        source->function ?: frame->generated,
                            source->file, source->line, depth + 1 < activation.frames->count};
        if (with_arguments)
            call.arguments = arguments_of(&activation, depth, &snapshot->arena);
        VECTOR_PUSH(&snapshot->arena, out, call);
    }
}

/* A native frame, or a language's frame within that. Two that are alike have one key. */
struct step {
    size_t frame;
    const struct managed_frame *managed;
    uint64_t key;
};

struct steps {
    VECTOR_OF(struct step);
};

/* A frame reaches up to its caller's stack pointer. What is left when the frames that are sure end goes with the last.
 */
static bool is_run_by(const struct managed_frame *managed, const struct stack *stack, size_t index)
{
    const struct frame *frame = &stack->items[index];
    if (index + 1 == stack->count || frame[1].is_guess)
        return true;
    return !frame->is_signal_frame && managed->anchor >= frame_sp(frame) && managed->anchor < frame_sp(frame + 1);
}

static struct steps steps_of(struct arena *arena, const struct stack *stack, const struct managed_thread *thread)
{
    struct steps steps = {0};
    for (size_t index = 0, next = 0; index < stack->count; index++) {
        size_t first = next;
        for (; thread && next < thread->frames.count && is_run_by(&thread->frames.items[next], stack, index); next++)
            VECTOR_PUSH(arena, &steps,
                        (struct step){index, &thread->frames.items[next], thread->frames.items[next].identity});
        /* A runtime's own code is nothing but the frames that it runs. */
        if (next == first || !stack->items[index].generated)
            VECTOR_PUSH(arena, &steps, (struct step){index, NULL, frame_pc(&stack->items[index])});
    }
    return steps;
}

/* How many steps from `next` on repeat, in whole turns, the `*period` steps before it; or 0. */
static size_t count_repeats(const struct steps *steps, size_t next, size_t shown, size_t *period)
{
    size_t most = 0;
    for (size_t tried = 1; tried <= smaller(shown, LONGEST_PERIOD); tried++) {
        size_t end = next;
        while (end < steps->count && steps->items[end].key == steps->items[end - tried].key)
            end++;
        size_t repeats = (end - next) / tried * tried;
        if (repeats > most && repeats >= FEWEST_FOLDED && repeats / tried >= FEWEST_TURNS) {
            most = repeats;
            *period = tried;
        }
    }
    return most;
}

/* Adds the native ones to `*number`. */
static size_t count_calls(struct snapshot *snapshot, const struct stack *stack, const struct step *steps, size_t count,
                          size_t *number)
{
    size_t calls = 0;
    for (const struct step *step = steps; step < steps + count; step++) {
        size_t native = step->managed ? 0 : activate(snapshot, &stack->items[step->frame]).frames->count;
        calls += step->managed ? 1 : native;
        *number += native;
    }
    return calls;
}

static struct call call_of_managed(const struct managed_frame *managed, const struct frame *frame, size_t number)
{
    return (struct call){
        number, frame, managed->function, managed->file, managed->line, managed->is_inlined, .managed = managed};
}

struct backtrace backtrace_of_thread(struct snapshot *snapshot, const struct stack *stack,
                                     const struct managed_thread *managed, bool with_arguments)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct steps steps = steps_of(&temporary, stack, managed);
    struct backtrace backtrace = {0};
    for (size_t next = 0, number = 0, shown = 0; next < steps.count;) {
        const struct step *step = &steps.items[next++];
        if (step->managed)
            VECTOR_PUSH(&snapshot->arena, &backtrace,
                        call_of_managed(step->managed, &stack->items[step->frame], number));
        else
            add_calls(snapshot, stack, step->frame, with_arguments, &number, &backtrace);
        size_t period = 0;
        size_t skipped = count_repeats(&steps, next, ++shown, &period);
        if (!skipped && backtrace.count >= MOST_INNER && steps.count - next > 2 * MOST_OUTER)
            skipped = steps.count - next - MOST_OUTER;
        if (!skipped || !backtrace.count)
            continue;
        struct call *last = &backtrace.items[backtrace.count - 1];
        last->period = count_calls(snapshot, stack, &steps.items[next - period], period, &(size_t){0});
        last->folded = count_calls(snapshot, stack, &steps.items[next], skipped, &number);
        next += skipped;
        shown = 0;
    }
    return backtrace;
}

struct backtrace backtrace_describe(struct snapshot *snapshot, const struct stack *stack, bool with_arguments)
{
    return backtrace_of_thread(snapshot, stack, NULL, with_arguments);
}

struct backtrace backtrace_of_exception(struct snapshot *snapshot, const struct managed_exception *exception)
{
    struct stack stack = {0};
    VECTOR_PUSH(&snapshot->arena, &stack, (struct frame){.generated = ""});
    return exception->trace.count
               ? backtrace_of_thread(snapshot, &stack, &(struct managed_thread){.frames = exception->trace}, false)
               : (struct backtrace){0};
}

static bool starts_with_any(const char *string, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (string_starts_with(string, *prefixes))
            return true;
    return false;
}

/* Rust's standard library is linked into each program. These are its crates, in either form of mangled name. */
static bool is_rust_library(const char *symbol)
{
    static const char *const names[] = {
        "std::", "core::", "alloc::", "panic_abort::", "panic_unwind::", "__rustc::", "rust_panic", "rust_begin_unwind",
        NULL};
    SCOPED(arena_free) struct arena arena = {0};
    bool is_mangled = string_starts_with(symbol, "_R") || string_ends_with(symbol, "E") || strstr(symbol, "E.");
    const char *name = is_mangled ? demangle_name(&arena, symbol) : symbol;
    return starts_with_any(name + strspn(name, "<&"), names);
}

/* In a static program, musl's code is what has no unwind tables. glibc's programs have that note. */
static bool is_static_musl(const struct frame *frame)
{
    struct elf_image *image = frame->module->image;
    return frame->module->is_program && image && !frame_range_at(image, frame_site(frame) - frame->module->bias) &&
           frame_ranges_of(image)->count && !elf_image_named_section(image, ".note.ABI-tag", &(GElf_Shdr){0}) &&
           !module_is_go(frame->module);
}

static bool is_runtime(const struct frame *frame, const char *symbol)
{
    static const char *const modules[] = {"libstdc++", "libc++",           "libgcc_s", "libstd-",
                                          "[vdso]",    GUARD_LIBRARY_NAME, NULL};
    /* For a static program. */
    static const char *const functions[] = {"__",         "_int_",     "_IO_", "_ZSt",    "_ZNSt",   "_ZN9__gnu_cxx",
                                            "_ZN10__cxx", "pthread_",  "sem_", "malloc_", "gsignal", "runtime.",
                                            "sync.",      "internal/", NULL};
    const struct module *module = frame->module;
    return !module || c_library_is_module(module) || starts_with_any(module->name, modules) ||
           starts_with_any(symbol, functions) || string_equals(symbol, "raise") || string_equals(symbol, "abort") ||
           string_equals(symbol, "free") || is_rust_library(symbol) || is_static_musl(frame);
}

bool frame_is_in_runtime(const struct frame *frame)
{
    return is_runtime(frame, frame_symbol(frame));
}

/* The same by any name that is known, even one from a debug file. */
static bool is_named_as_runtime(const struct frame *frame)
{
    const struct module *module = frame->module;
    const struct elf_symbol *symbol =
        module && module->image ? module_symbol_at(module, frame_site(frame) - module->bias, NULL) : NULL;
    return is_runtime(frame, symbol ? symbol->name : "");
}

/* The program's code can be inlined in a generic function of the library's, and the reverse. */
static bool is_programs_own(const struct call *call)
{
    static const char *const sources[] = {"/usr/include/", "/usr/lib/gcc/",   "/usr/bin/../lib/gcc/",
                                          "/rustc/",       "/usr/src/rustc-", NULL};
    if (call->file && starts_with_any(call->file, sources))
        return false;
    if (call->file && string_ends_with(call->file, ".rs") && call->function)
        return !is_rust_library(call->function);
    if (call->function && module_is_go(call->frame->module))
        return !is_runtime(call->frame, call->function);
    if (call->is_inlined && call->frame->module->is_program && string_starts_with(frame_symbol(call->frame), "_Z"))
        return true;
    return !is_named_as_runtime(call->frame);
}

/* As after a call through a pointer to a variable. */
static bool is_in_data(const struct frame *frame)
{
    uint64_t address = frame_site(frame) - frame->module->bias;
    if (frame->module->image)
        VECTOR_EACH(segment, elf_image_segments(frame->module->image))
            if (address - segment->address < segment->memory_size)
                return !segment->executable;
    return false;
}

const struct call *backtrace_blame(const struct backtrace *backtrace, const struct frame *first)
{
    const struct call *fallback = NULL;
    VECTOR_EACH(call, backtrace) {
        if (call->frame >= first && call->frame->generated && fallback) /* what lies beyond is the runtime's */
            break;
        if (call->frame < first || call->managed)
            continue;
        if (!fallback)
            fallback = call;
        if (is_programs_own(call) && !is_in_data(call->frame))
            return call;
    }
    return fallback;
}

const struct call *backtrace_managed_blame(const struct backtrace *backtrace)
{
    const struct call *fallback = NULL;
    VECTOR_EACH(call, backtrace) {
        if (call->managed && !call->managed->is_library)
            return call;
        if (call->managed && !fallback)
            fallback = call;
    }
    return fallback;
}

const char *call_name(struct arena *arena, const struct call *call)
{
    const struct module *module = call->frame->module;
    if (call->frame->is_signal_frame && !call->managed)
        return "<signal handler called>";
    if (call->function)
        return call->function;
    if (module)
        return arena_format(arena, "%s+0x%" PRIx64, module->name, frame_pc(call->frame) - module->bias);
    return arena_format(arena, "0x%" PRIx64, frame_pc(call->frame));
}

const char *call_place(struct arena *arena, const struct call *call)
{
    const char *name = call_name(arena, call);
    if (!call->file)
        return name;
    return arena_format(arena, call->line || !call->managed ? "%s (%s:%d)" : "%s (%s)", name, basename(call->file),
                        call->line);
}
