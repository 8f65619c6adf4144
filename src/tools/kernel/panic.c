#include "tools/kernel/panic.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* A function's cold part counts as the function. */
static bool is_in(struct kernel_view *view, const struct kernel_frame *frame, const char *function)
{
    struct symbolic_address place = kernel_image_symbolize(view->image, kernel_frame_place(frame));
    return place.symbol && string_equals(place.module, KERNEL_ITSELF) && string_starts_with(place.symbol, function) &&
           strcspn(place.symbol, ".") == strlen(function);
}

/* How many frames are of panic() and what it has called. */
static size_t frames_of_panic(struct kernel_view *view, const struct kernel_stack *stack)
{
    size_t count = 0;
    for (size_t index = 0; index < stack->count; index++)
        if (is_in(view, &stack->items[index], "panic") || is_in(view, &stack->items[index], "vpanic"))
            count = index + 1;
    return count;
}

/* After an oops, the stack runs from panic() through oops_end() and the exception's entry to the code that faulted. A
 * kernel that dumps itself for an oops does not call panic(), and saves the registers of that code instead. Gives the
 * number of frames if the stack does not reach the fault. */
static size_t find_fault(struct kernel_view *view, const struct kernel_stack *stack, struct panic *panic)
{
    size_t first = frames_of_panic(view, stack);
    if (first == 0 && !panic->message && panic->oops.cause) {
        panic->is_by_oops = true;
        return 0;
    }
    if (first == 0 || first == stack->count) {
        panic->is_by_oops = string_starts_with(panic->message ?: "", "Fatal exception");
        return stack->count;
    }
    panic->is_by_oops = is_in(view, &stack->items[first], "oops_end");
    while (panic->is_by_oops && first < stack->count && !stack->items[first].is_interrupted)
        first++;
    return first;
}

/* A CPU that has only just entered panic() has not yet recorded that. */
static struct error *examine_cpu(struct kernel_view *view, struct module_sources *sources, size_t index,
                                 struct panic *panic)
{
    struct stopped_cpu cpu;
    struct kernel_stack stack;
    TRY(stopped_kernel_cpu(view->stopped, index, &cpu));
    if (cpu.number < 0)
        return NULL;
    const char *task = kernel_task_words(view, cpu.task);
    TRY(stopped_kernel_cpu_stack(view->stopped, &cpu.state, MOST_KERNEL_FRAMES, &view->arena, &stack));
    if (panic->has_panicked ? cpu.number == panic->culprit.number : frames_of_panic(view, &stack) > 0) {
        size_t fault = find_fault(view, &stack, panic);
        panic->has_panicked = true;
        panic->culprit = (struct cpu_stack){cpu.number, task};
        if (fault < stack.count) {
            stack = (struct kernel_stack){stack.items + fault, stack.count - fault, .problem = stack.problem};
            panic->culprit.stack = named_stack_of(view, sources, &stack);
            panic->registers = panic->is_by_oops ? stack.items[0].registers : (struct registers){0};
            return NULL;
        }
    }
    VECTOR_PUSH(&view->arena, &panic->others,
                (struct cpu_stack){cpu.number, task, named_stack_of(view, sources, &stack)});
    return NULL;
}

static const char *where(const struct panic *panic, struct arena *arena)
{
    if (!panic->blamed)
        return "";
    const char *place = arena_format(arena, ", in %s", named_frame_words(panic->blamed, arena));
    if (!panic->driver || panic->driver == panic->blamed)
        return place;
    return arena_format(arena, "%s, under %s", place, named_frame_words(panic->driver, arena));
}

static void conclude(struct panic *panic, struct arena *arena)
{
    const struct oops *oops = &panic->oops;
    const char *task = panic->culprit.task ?: "the kernel";
    VECTOR_EACH(frame, &panic->culprit.stack) {
        if (!frame->symbol || frame->is_inlined)
            continue;
        panic->blamed = panic->blamed ?: frame;
        if (!panic->driver && !string_equals(frame->module, KERNEL_ITSELF))
            panic->driver = frame;
    }
    if (oops->cause && (panic->is_by_oops || !panic->has_panicked)) {
        const char *deed = oops->has_address
                               ? arena_format(arena, "%s address 0x%" PRIx64, oops->access ?: "used", oops->address)
                               : "faulted";
        panic->verdict = oops->verdict;
        panic->sentence = arena_format(arena, "%s: %s %s%s. %s", oops->title, task, deed, where(panic, arena),
                                       panic->has_panicked ? "The kernel panicked." : "The kernel has not panicked.");
    } else if (panic->has_panicked) {
        panic->verdict = "panic";
        panic->sentence = arena_format(arena, "Panic: %s panicked%s%s.", task,
                                       panic->message ? arena_format(arena, " with \"%s\"", panic->message) : "",
                                       where(panic, arena));
    } else {
        panic->verdict = "unknown";
        panic->sentence = "Unknown: the kernel has not panicked, and no oops is in what is left of its log.";
    }
}

/* A damaged part of the kernel must not hide what the rest says. */
static struct error *tolerate(struct kernel_view *view, struct error *error)
{
    if (!error || (error->number && error->number != EFAULT))
        return error;
    warn_user(&view->warner, "%s", error->message);
    error_free(error);
    return NULL;
}

struct error *panic_examine(struct kernel_view *view, struct module_sources *sources, struct panic *out)
{
    struct kernel_reader *reader = &view->stopped->reader;
    struct kernel_messages log = {0};
    int panicked = stopped_kernel_panicked_cpu(view->stopped);
    TRY(kernel_reader_outcome(reader));
    struct error *error = message_ring_read(reader, &view->arena, &log);
    TRY(panicked < 0 ? error : tolerate(view, error));

    size_t first_message = log.count;
    *out = (struct panic){panicked >= 0, .oops = oops_find(&log, true, &view->arena), .culprit.number = panicked};
    out->message = out->has_panicked ? oops_find_panic(&log, &first_message) : NULL;
    for (size_t index = 0; index < reader->space.machine->cpu_count; index++)
        TRY(tolerate(view, examine_cpu(view, sources, index, out)));
    if (!out->is_by_oops)
        out->oops = oops_find(&log, false, &view->arena);
    /* The task of an oops that was survived has ended, and only the log still has its stack. */
    if (!out->culprit.stack.count && (out->is_by_oops || !out->has_panicked))
        out->culprit.stack = out->oops.stack;
    first_message = out->oops.cause ? out->oops.first_message : smaller(first_message, log.count);
    if (log.count)
        out->log = (struct kernel_messages){log.items + first_message, log.count - first_message};
    conclude(out, &view->arena);
    return NULL;
}
