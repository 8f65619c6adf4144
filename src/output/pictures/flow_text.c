/* A flow as an indented list, with repeats folded.
 *
 * Two calls have the same shape if they are of one routine, end alike, and lead to calls of the same shapes. Siblings
 * that repeat a shape, or a short round of shapes, are shown once. Since the repeats are laid out alike in the log,
 * each line can show the time of all the calls that it stands for. */
#include "output/pictures/labels.h"
#include "output/pictures/picture.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_ROUND = 8, DEEPEST_INDENT = 100, TIME_WIDTH = 9 };

/* A call, and those that have been folded into it. */
struct fold {
    uint64_t shape, duration;
    uint32_t size; /* in calls: itself and all that it led to */
    bool results_differ;
};

struct listing {
    const struct picture *picture;
    struct text *out;
    const struct logged_call *calls;
    struct fold *folds;
    uint64_t *suspended; /* of each fold; NULL if the stack never was */
    uint64_t whole;      /* the time of the stack's outermost calls */
};

static uint64_t mix(uint64_t shape, uint64_t value)
{
    shape = (shape ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return (shape ^ shape >> 32) * UINT64_C(0x9e3779b97f4a7c15) + 1;
}

static void find_shapes(struct listing *listing, size_t count)
{
    for (size_t index = count; index--;) {
        const struct logged_call *call = &listing->calls[index];
        uint64_t shape = mix(mix(mix(0, call->routine), call->end), logged_call_error(call) ? call->result : 0);
        size_t next = index + 1;
        for (; next < count && listing->calls[next].depth > call->depth; next += listing->folds[next].size)
            shape = mix(shape, listing->folds[next].shape);
        listing->folds[index] = (struct fold){mix(shape, next - index), call->duration, next - index};
        listing->whole += call->depth ? 0 : call->duration;
        if (!logged_call_suspended(call))
            continue;
        listing->suspended = listing->suspended ?: memory_allocate(count, sizeof *listing->suspended);
        listing->suspended[index] = call->suspended;
    }
}

static bool is_same_round(const struct listing *listing, size_t first, size_t second, size_t span)
{
    for (size_t offset = 0; offset < span; offset += listing->folds[first + offset].size)
        if (listing->folds[first + offset].shape != listing->folds[second + offset].shape)
            return false;
    return true;
}

/* Folds the repeats of the shortest round that starts at `first`. Returns how many times it runs, and its length. */
static size_t fold_round(const struct listing *listing, size_t first, size_t end, size_t *span)
{
    *span = 0;
    for (size_t members = 0; members < LONGEST_ROUND && first + *span < end; members++) {
        *span += listing->folds[first + *span].size;
        size_t next = first + *span;
        for (; next + *span <= end && is_same_round(listing, first, next, *span); next += *span) {
            for (size_t offset = 0; offset < *span; offset++) {
                struct fold *into = &listing->folds[first + offset];
                into->duration += listing->folds[next + offset].duration;
                if (listing->suspended)
                    listing->suspended[first + offset] += listing->suspended[next + offset];
                into->results_differ |= listing->folds[next + offset].results_differ ||
                                        listing->calls[first + offset].result != listing->calls[next + offset].result;
            }
        }
        if (next > first + *span)
            return (next - first) / *span;
    }
    *span = listing->folds[first].size;
    return 1;
}

static void paint(const struct listing *listing, enum colour colour)
{
    text_add(listing->out, label_colour(listing->picture->has_colour, colour));
}

static void begin_line(const struct listing *listing, uint64_t duration, unsigned indent)
{
    if (duration >= listing->whole / 100)
        paint(listing, duration >= listing->whole / 10 ? COLOUR_HOT : COLOUR_WARM);
    text_format(listing->out, "%*s  ", TIME_WIDTH, label_duration(duration).text);
    paint(listing, COLOUR_NONE);
    text_repeat(listing->out, ' ', 2 * smaller(indent, DEEPEST_INDENT));
}

static void add_system_call(const struct listing *listing, size_t index)
{
    const struct logged_call *call = &listing->calls[index];
    paint(listing, COLOUR_KERNEL);
    text_format(listing->out, "=> %s", picture_routine(listing->picture, call)->name);
    if (logged_call_error(call))
        text_format(listing->out, " = %s", logged_call_error(call));
    else if (call->has_result && !listing->folds[index].results_differ)
        text_format(listing->out, call->result > UINT32_MAX ? " = 0x%" PRIx64 : " = %" PRId64, call->result);
    paint(listing, COLOUR_NONE);
}

static void add_suspended(const struct listing *listing, uint64_t time)
{
    struct amount amount = label_duration(time);
    int length = (int)strlen(amount.text) - string_ends_with(amount.text, " ");
    paint(listing, COLOUR_DIM);
    text_format(listing->out, " (suspended %.*s)", length, amount.text);
    paint(listing, COLOUR_NONE);
}

static void add_call(const struct listing *listing, size_t index, size_t times, unsigned indent)
{
    const struct logged_call *call = &listing->calls[index];
    const struct routine *routine = picture_routine(listing->picture, call);
    picture_write_if_long(listing->picture, listing->out);
    begin_line(listing, listing->folds[index].duration, indent);
    if (routine->kind == ROUTINE_SYSTEM_CALL) {
        add_system_call(listing, index);
    } else if (routine->kind == ROUTINE_LABEL) {
        paint(listing, COLOUR_HOT);
        label_add_name(listing->out, routine->name, "");
    } else {
        paint(listing, COLOUR_DIM);
        label_add_name(listing->out, routine->module, "");
        text_add(listing->out, "`");
        paint(listing, COLOUR_NONE);
        label_add_name(listing->out, routine->name, "");
    }
    paint(listing, COLOUR_BOLD);
    if (times > 1)
        text_format(listing->out, " x%zu", times);
    if (call->end != CALL_RETURNED)
        text_format(listing->out, " (%s)", call_end_name(call->end));
    paint(listing, COLOUR_NONE);
    if (listing->suspended && listing->suspended[index])
        add_suspended(listing, listing->suspended[index]);
    text_add(listing->out, "\n");
}

static void add_round_heading(const struct listing *listing, size_t first, size_t span, size_t times, unsigned indent)
{
    uint64_t duration = 0;
    for (size_t index = first; index < first + span; index += listing->folds[index].size)
        duration += listing->folds[index].duration;
    begin_line(listing, duration, indent);
    paint(listing, COLOUR_BOLD);
    text_format(listing->out, "x%zu:", times);
    paint(listing, COLOUR_NONE);
    text_add(listing->out, "\n");
}

static void add_siblings(const struct listing *listing, size_t first, size_t end, unsigned indent)
{
    while (first < end) {
        size_t size = listing->folds[first].size;
        size_t span = size;
        size_t times = listing->picture->keeps_repeats ? 1 : fold_round(listing, first, end, &span);
        if (span == size) {
            add_call(listing, first, times, indent);
            add_siblings(listing, first + 1, first + size, indent + 1);
        } else {
            add_round_heading(listing, first, span, times, indent);
            add_siblings(listing, first, first + span, indent + 1);
        }
        first += times * span;
    }
}

static void add_stack(const struct picture *picture, const struct logged_stack *stack, struct text *out)
{
    struct listing listing = {picture, out, stack->calls, memory_allocate(stack->count, sizeof(struct fold))};
    find_shapes(&listing, stack->count);
    size_t calls = 0;
    for (size_t index = 0; index < stack->count; index++)
        calls += picture_routine(picture, &stack->calls[index])->kind != ROUTINE_LABEL;
    paint(&listing, COLOUR_BOLD);
    SCOPED(arena_free) struct arena arena = {0};
    label_add_name(out, label_stack_in_full(stack, &arena), "");
    text_format(out, ": %zu call%s", calls, calls == 1 ? "" : "s");
    paint(&listing, COLOUR_NONE);
    text_add(out, "\n");
    add_siblings(&listing, 0, stack->count, 0);
    free(listing.folds);
    free(listing.suspended);
}

void render_flow_text(const struct picture *picture, struct text *out)
{
    VECTOR_EACH(stack, picture->log)
        add_stack(picture, *stack, out);
}
