/* A thread's record says that it is dying from when it starts to print the report. A goroutine that panics points at a
 * list of records with the values. A fatal error's text is printed by a closure, which stays in its frame. */
#include "managed/go/death.h"

#include "base/cursor.h"
#include "base/text.h"
#include "machine/stack_frame.h"

#include <inttypes.h>

enum { MOST_PANICS = 16, SEARCHED_FRAMES = 64, LARGEST_FRAME = 256, CLOSURE_WORDS = 2 };

static const struct thread *find_dying(struct snapshot *snapshot, struct go_runtime *runtime, uint64_t *record)
{
    if (!go_runtime_find(snapshot, runtime) || runtime->problem)
        return NULL;
    const struct go_layout *layout = runtime->layout;
    const struct thread *found = NULL;
    struct go_records threads = go_runtime_threads(runtime);
    VECTOR_EACH(each, &threads) {
        uint64_t m = *each;
        if (!snapshot_integer(snapshot, m + layout->m.dying, sizeof(int32_t)))
            continue;
        uint64_t id = go_runtime_word(runtime, m + layout->m.thread_id);
        VECTOR_EACH(thread, &snapshot->threads) {
            if ((uint64_t)thread->inner_id == id && (!found || thread < found)) {
                found = thread;
                *record = m;
            }
        }
    }
    return found;
}

const struct thread *go_dying_thread(struct snapshot *snapshot)
{
    return find_dying(snapshot, &(struct go_runtime){0}, &(uint64_t){0});
}

static const char *read_number(const struct go_runtime *runtime, const struct go_type *type, uint64_t address)
{
    struct arena *arena = &runtime->snapshot->arena;
    union {
        uint8_t bytes[16];
        float singles[2];
        double doubles[2];
    } value = {0};
    if (!type->kind || type->kind > GO_KIND_COMPLEX128 || type->size > sizeof value ||
        !snapshot_read(runtime->snapshot, address, &value, type->size))
        return NULL;
    unsigned bits = 8 * smaller(type->size, WORD_BYTES);
    if (type->kind == GO_KIND_BOOL)
        return value.bytes[0] ? "true" : "false";
    if (type->kind <= GO_KIND_INT64)
        return arena_format(arena, "%" PRId64, (int64_t)bits_read(value.bytes, 0, bits, true));
    if (type->kind <= GO_KIND_UINTPTR)
        return arena_format(arena, "%" PRIu64, bits_read(value.bytes, 0, bits, false));
    if (type->kind == GO_KIND_FLOAT32)
        return arena_format(arena, "%.7g", value.singles[0]);
    if (type->kind == GO_KIND_FLOAT64)
        return arena_format(arena, "%.15g", value.doubles[0]);
    if (type->kind == GO_KIND_COMPLEX64)
        return arena_format(arena, "(%.7g%+.7gi)", value.singles[0], value.singles[1]);
    return arena_format(arena, "(%.15g%+.15gi)", value.doubles[0], value.doubles[1]);
}

static struct managed_panic read_value(const struct go_runtime *runtime, uint64_t interface)
{
    uint64_t descriptor = go_runtime_word(runtime, interface);
    uint64_t data = go_runtime_word(runtime, interface + WORD_BYTES);
    struct go_type type;
    if (!go_runtime_type(runtime, descriptor, &type))
        return (struct managed_panic){.value = descriptor ? NULL : "nil"};
    bool is_text = type.kind == GO_KIND_STRING;
    return (struct managed_panic){go_runtime_type_name(runtime, descriptor),
                                  is_text ? go_runtime_string(runtime, data) : read_number(runtime, &type, data),
                                  is_text};
}

static bool has_flag(const struct go_runtime *runtime, uint64_t record, uint32_t offset)
{
    return offset != GO_FIELD_ABSENT && snapshot_integer(runtime->snapshot, record + offset, 1);
}

/* From Go 1.25, of two panics with one value only the earlier is given its text. */
static void read_panics(const struct go_runtime *runtime, uint64_t record, struct managed_death *out)
{
    const struct go_layout *layout = runtime->layout;
    for (int count = 0; count < MOST_PANICS && snapshot_read(runtime->snapshot, record, &(char){0}, 1); count++) {
        uint64_t earlier = go_runtime_word(runtime, record + layout->panic.link);
        uint64_t source = record;
        for (int step = 0; step < MOST_PANICS; step++) {
            uint64_t next = go_runtime_word(runtime, source + layout->panic.link);
            source = next && has_flag(runtime, next, layout->panic.is_repeated) ? next : source;
        }
        struct managed_panic panic = read_value(runtime, source + layout->panic.value);
        panic.was_recovered = has_flag(runtime, record, layout->panic.recovered);
        if (!has_flag(runtime, record, layout->panic.is_goexit))
            VECTOR_PUSH(&runtime->snapshot->arena, &out->panics, panic);
        record = earlier;
    }
}

/* A closure is its code's address and then what it has captured. */
static const char *read_fatal_error(const struct go_runtime *runtime, const struct frame *frame)
{
    const char *prefix = arena_format(&runtime->snapshot->arena, "%s.func", go_frame_name(frame));
    uint64_t end = frame_sp(frame) + smaller(frame->frame_address - frame_sp(frame), LARGEST_FRAME);
    for (uint64_t closure = frame_sp(frame); closure < end; closure += WORD_BYTES) {
        const struct go_function *code = go_function_of(runtime->snapshot, go_runtime_word(runtime, closure));
        if (!code || code->entry + runtime->module->bias != go_runtime_word(runtime, closure) ||
            !string_starts_with(code->name, prefix))
            continue;
        for (uint64_t word = 1; word <= CLOSURE_WORDS; word++) {
            const char *text = go_runtime_string(runtime, closure + word * WORD_BYTES);
            if (text && *text)
                return text;
        }
    }
    return NULL;
}

/* The handler of a fault leaves its details with the goroutine, or with the thread's own if it was in C. It then makes
 * the faulting instruction seem to have called sigpanic(). */
static void read_fault(const struct go_runtime *runtime, uint64_t m, const struct stack *stack,
                       struct managed_death *out)
{
    const struct go_layout *layout = runtime->layout;
    size_t index = out->frame;
    while (index < stack->count && string_starts_with(go_frame_name(&stack->items[index]), "runtime.panic"))
        index++;
    if (index + 1 >= stack->count || !string_equals(go_frame_name(&stack->items[index]), "runtime.sigpanic"))
        return;
    uint64_t g = go_runtime_word(runtime, m + layout->m.g0);
    if (!snapshot_integer(runtime->snapshot, g + layout->g.signal, sizeof(uint32_t)))
        g = go_runtime_word(runtime, m + layout->m.curg);
    out->fault = (siginfo_t){.si_signo = (int)snapshot_integer(runtime->snapshot, g + layout->g.signal, 1),
                             .si_code = (int)go_runtime_word(runtime, g + layout->g.signal_code)};
    out->fault.si_addr = (void *)go_runtime_word(runtime, g + layout->g.signal_address);
    out->fault_frame = index + 1;
}

static bool is_either(const char *name, const char *first, const char *second)
{
    return string_equals(name, first) || string_equals(name, second);
}

/* With GOTRACEBACK=crash the runtime raises SIGABRT when it is done, and passes that through its own handler too. */
static void find_cause(const struct go_runtime *runtime, const struct stack *stack, struct managed_death *out)
{
    bool is_in_handler = false;
    for (size_t index = 0; index + 1 < smaller(stack->count, SEARCHED_FRAMES) && !out->frame; index++) {
        const struct frame *frame = &stack->items[index];
        const char *name = go_frame_name(frame);
        is_in_handler |= string_equals(name, "runtime.sighandler");
        out->is_fatal_error = is_either(name, "runtime.throw", "runtime.fatal");
        if (out->is_fatal_error)
            out->fatal_error = read_fatal_error(runtime, frame);
        if (out->is_fatal_error || is_either(name, "runtime.gopanic", "panic"))
            out->frame = index + 1;
        else if (is_in_handler && frame->is_signal_frame)
            out->signal_frame = index;
        is_in_handler &= !frame->is_signal_frame;
        if (out->signal_frame && !string_equals(go_frame_name(&stack->items[out->signal_frame + 1]), "runtime.raise"))
            out->frame = out->signal_frame + 1;
        else
            out->signal_frame = 0;
    }
}

bool go_death_read(struct snapshot *snapshot, const struct stack *stack, struct managed_death *out)
{
    struct go_runtime runtime;
    uint64_t m = 0;
    if (find_dying(snapshot, &runtime, &m) != snapshot->threads.items)
        return false;
    const struct go_layout *layout = runtime.layout;
    uint64_t g = go_runtime_word(&runtime, m + layout->m.curg);
    *out = (struct managed_death){.task = g ? go_runtime_word(&runtime, g + layout->g.goid) : 0};
    find_cause(&runtime, stack, out);
    if (g && !out->signal_frame)
        read_panics(&runtime, go_runtime_word(&runtime, g + layout->g.panic), out);
    if (out->frame && !out->signal_frame)
        read_fault(&runtime, m, stack, out);
    return true;
}
