/* A profile as a table of the routines that cost most by themselves, and if it is of many processes, one of those. */
#include "base/order.h"
#include "output/pictures/labels.h"
#include "output/pictures/picture.h"

#include <inttypes.h>
#include <stdlib.h>

static void add_row(const struct picture *picture, const struct routine_cost *cost, struct text *out)
{
    const struct profile *profile = picture->profile;
    const char *plain = label_colour(picture->has_colour, COLOUR_NONE);
    double share = label_percent(profile, cost->self);
    text_add(out, label_colour(picture->has_colour && share >= 1, share >= 10 ? COLOUR_HOT : COLOUR_WARM));
    text_format(out, "%5.1f%% %9s%s  %5.1f%% %9s  ", share, label_weight(profile, cost->self).text, plain,
                label_percent(profile, cost->total), label_weight(profile, cost->total).text);
    if (profile->has_calls)
        text_format(out, "%10" PRIu64 "  ", cost->calls);
    text_add(out, label_colour(picture->has_colour && cost->routine->kind != ROUTINE_USER, COLOUR_KERNEL));
    label_add_routine(out, cost->routine, "");
    text_format(out, "%s\n", plain);
}

static void add_rest(const struct profile *profile, uint64_t weight, size_t count, struct text *out)
{
    if (count)
        text_format(out, "%5.1f%% %9s  in %zu more; --top 0 lists all\n", label_percent(profile, weight),
                    label_weight(profile, weight).text, count);
}

struct process_cost {
    const struct path *path;
    const struct routine *costliest;
    uint64_t self; /* of that */
};

static int compare_processes(const void *left, const void *right)
{
    const struct path *first = ((const struct process_cost *)left)->path;
    const struct path *second = ((const struct process_cost *)right)->path;
    return compare_numbers(second->total, first->total)
               ?: compare_numbers(first->routine->index, second->routine->index);
}

/* `selves` has a zero for each routine, before and after. */
static struct process_cost weigh_process(const struct path *process, uint64_t *selves)
{
    struct process_cost cost = {process};
    for (const struct path *path = path_next(process); path && path->depth > 1; path = path_next(path))
        if ((selves[path->routine->index] += path->self) > cost.self)
            cost = (struct process_cost){process, path->routine, selves[path->routine->index]};
    for (const struct path *path = path_next(process); path && path->depth > 1; path = path_next(path))
        selves[path->routine->index] = 0;
    return cost;
}

static void add_process(const struct profile *profile, const struct process_cost *cost, struct text *out)
{
    enum { NAME_WIDTH = 17 };
    const struct routine *label = cost->path->routine;
    text_format(out, "%5.1f%% %9s  %8d  ", label_percent(profile, cost->path->total),
                label_weight(profile, cost->path->total).text, label->process);
    size_t start = out->length;
    label_add_name(out, label->command, "");
    if (cost->costliest) {
        text_repeat(out, ' ', NAME_WIDTH - smaller(out->length - start, NAME_WIDTH - 1));
        label_add_routine(out, cost->costliest, "");
        text_format(out, " (%.0f%%)", 100 * (double)cost->self / (double)cost->path->total);
    }
    text_add(out, "\n");
}

static void add_processes(const struct picture *picture, struct arena *arena, struct text *out)
{
    const struct profile *profile = picture->profile;
    uint64_t *selves = ARENA_ARRAY(arena, uint64_t, profile->routines.count);
    struct {
        VECTOR_OF(struct process_cost);
    } costs = {0};
    for (const struct path *path = profile->root.child; path; path = path->sibling)
        VECTOR_PUSH(arena, &costs, weigh_process(path, selves));
    if (!costs.count)
        return;
    qsort(costs.items, costs.count, sizeof *costs.items, compare_processes);
    text_format(out, "\n%s%16s  %8s  %-16s COSTLIEST FUNCTION%s\n", label_colour(picture->has_colour, COLOUR_BOLD),
                "TOTAL", "PID", "PROCESS", label_colour(picture->has_colour, COLOUR_NONE));
    size_t shown = smaller(costs.count, picture->most_rows ?: costs.count);
    uint64_t rest = profile->root.total;
    for (size_t index = 0; index < shown; index++) {
        add_process(profile, &costs.items[index], out);
        rest -= costs.items[index].path->total;
    }
    add_rest(profile, rest, costs.count - shown, out);
}

/* Processes have a table of their own. One that has weight by itself, for want of a stack, is in both. */
static size_t drop_processes(struct routine_cost *costs, size_t count)
{
    size_t kept = 0;
    for (size_t index = 0; index < count; index++)
        if (!costs[index].routine->process || costs[index].self)
            costs[kept++] = costs[index];
    return kept;
}

void render_top_list(const struct picture *picture, struct text *out)
{
    const struct profile *profile = picture->profile;
    SCOPED(arena_free) struct arena arena = {0};
    size_t count = 0;
    struct routine_cost *ranked = profile_rank(profile, &arena, &count);
    count = drop_processes(ranked, count);
    size_t shown = smaller(count, picture->most_rows ?: count);

    label_add_name(out, picture->title, "");
    text_format(out, ": %s %s", label_weight(profile, profile->root.total).text, profile->unit ?: "");
    while (out->bytes[out->length - 1] == ' ')
        text_truncate(out, out->length - 1);
    if (picture->losses)
        text_format(out, "; incomplete: %" PRIu64 " drops and errors", picture->losses);
    text_add(out, "\n");
    text_format(out, "%s%16s  %16s  %sFUNCTION%s\n", label_colour(picture->has_colour, COLOUR_BOLD), "SELF", "TOTAL",
                profile->has_calls ? "     CALLS  " : "", label_colour(picture->has_colour, COLOUR_NONE));
    uint64_t rest = profile->root.total;
    for (size_t index = 0; index < shown; index++) {
        add_row(picture, &ranked[index], out);
        rest -= ranked[index].self;
    }
    add_rest(profile, rest, count - shown, out);
    if (profile->has_processes)
        add_processes(picture, &arena, out);
}
