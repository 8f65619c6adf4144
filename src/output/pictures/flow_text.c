/* A flow as an indented list, with repeats folded.
 *
 * Two calls have the same shape if they are of one routine, end alike, and lead to calls of the same shapes. Siblings
 * that repeat a shape, or a short round of shapes, are shown once. Since the repeats are laid out alike in the log,
 * each line can show the time of all the calls that it stands for. */
#include "output/pictures/labels.h"
#include "output/pictures/picture.h"

#include <inttypes.h>

enum { LONGEST_ROUND = 8, DEEPEST_INDENT = 100, TIME_WIDTH = 9 };

/* A call, and those that have been folded into it. */
struct fold {
    uint64_t shape, duration;
    bool results_differ;
};

struct listing {
    const struct picture *picture;
    struct text *out;
    const struct logged_call *calls;
    struct fold *folds;
    uint64_t whole; /* the time of the thread's outermost calls */
};

static void find_shapes(struct listing *listing, size_t count)
{
    for (size_t index = count; index--;) {
        const struct logged_call *call = &listing->calls[index];
        uint64_t parts[] = {call->routine->index, call->end, logged_call_error(call) ? call->result : 0, call->size};
        uint64_t shape = hash_bytes(parts, sizeof parts);
        for (size_t child = index + 1; child < index + call->size; child += listing->calls[child].size)
            shape = hash_bytes((uint64_t[]){shape, listing->folds[child].shape}, 2 * sizeof shape);
        listing->folds[index] = (struct fold){shape, call->duration};
        listing->whole += call->depth ? 0 : call->duration;
    }
}

static bool is_same_round(const struct listing *listing, size_t first, size_t second, size_t span)
{
    for (size_t offset = 0; offset < span; offset += listing->calls[first + offset].size)
        if (listing->folds[first + offset].shape != listing->folds[second + offset].shape)
            return false;
    return true;
}

/* Folds the repeats of the shortest round that starts at `first`. Returns how many times it runs, and its length. */
static size_t fold_round(const struct listing *listing, size_t first, size_t end, size_t *span)
{
    *span = 0;
    for (size_t members = 0; members < LONGEST_ROUND && first + *span < end; members++) {
        *span += listing->calls[first + *span].size;
        size_t next = first + *span;
        for (; next + *span <= end && is_same_round(listing, first, next, *span); next += *span) {
            for (size_t offset = 0; offset < *span; offset++) {
                struct fold *into = &listing->folds[first + offset];
                into->duration += listing->folds[next + offset].duration;
                into->results_differ |= listing->folds[next + offset].results_differ ||
                                        listing->calls[first + offset].result != listing->calls[next + offset].result;
            }
        }
        if (next > first + *span)
            return (next - first) / *span;
    }
    *span = listing->calls[first].size;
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
    text_format(listing->out, "=> %s", call->routine->name);
    if (logged_call_error(call))
        text_format(listing->out, " = %s", logged_call_error(call));
    else if (call->end == CALL_RETURNED && !listing->folds[index].results_differ)
        text_format(listing->out, call->result > UINT32_MAX ? " = 0x%" PRIx64 : " = %" PRId64, call->result);
    paint(listing, COLOUR_NONE);
}

static void add_call(const struct listing *listing, size_t index, size_t times, unsigned indent)
{
    const struct logged_call *call = &listing->calls[index];
    begin_line(listing, listing->folds[index].duration, indent);
    if (call->routine->kind == ROUTINE_SYSTEM_CALL) {
        add_system_call(listing, index);
    } else {
        paint(listing, COLOUR_DIM);
        label_add_name(listing->out, call->routine->module, "");
        text_add(listing->out, "`");
        paint(listing, COLOUR_NONE);
        label_add_name(listing->out, call->routine->name, "");
    }
    paint(listing, COLOUR_BOLD);
    if (times > 1)
        text_format(listing->out, " x%zu", times);
    if (call->end != CALL_RETURNED)
        text_format(listing->out, " (%s)", call_end_name(call->end));
    paint(listing, COLOUR_NONE);
    text_add(listing->out, "\n");
}

static void add_round_heading(const struct listing *listing, size_t first, size_t span, size_t times, unsigned indent)
{
    uint64_t duration = 0;
    for (size_t index = first; index < first + span; index += listing->calls[index].size)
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
        size_t size = listing->calls[first].size;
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

void render_flow_text(const struct picture *picture, struct text *out)
{
    VECTOR_EACH(each, picture->log) {
        const struct logged_thread *thread = *each;
        if (!thread->count)
            continue;
        SCOPED(memory_release) struct fold *folds = memory_allocate(thread->count, sizeof *folds);
        struct listing listing = {picture, out, thread->calls, folds};
        find_shapes(&listing, thread->count);
        paint(&listing, COLOUR_BOLD);
        text_format(out, "thread %d: %zu call%s", thread->id, thread->count, thread->count == 1 ? "" : "s");
        paint(&listing, COLOUR_NONE);
        text_add(out, "\n");
        add_siblings(&listing, 0, thread->count, 0);
    }
}
