/* An analysis's wait graph, for Graphviz. */
#include "tools/analyze/report/report.h"

#include "output/escape.h"
#include "tools/analyze/report/go_wording.h"
#include "tools/analyze/report/wording.h"

#include <inttypes.h>

static void add_label(struct text *out, const char *words)
{
    text_add(out, "label=\"");
    escape_for_graphviz(out, words);
    text_add(out, "\"");
}

/* Threads that wait for one object share its node. Returns its number, and draws it and its owners if it is new. */
static size_t add_object(struct arena *arena, struct table *objects, const struct waiter *waiter, struct text *out)
{
    const struct wait *wait = &waiter->wait;
    const char *key = arena_format(arena, "%d %" PRIx64 " %d %s", waiter->snapshot->id, wait->address,
                                   waiter->owners.count ? waiter->owners.items[0]->thread->id : 0, wait->object);
    size_t number = (size_t)table_get(objects, key);
    if (number)
        return number;
    number = objects->count + 1;
    table_put(objects, arena, key, (void *)number);
    const char *colour = waiter->is_stuck ? "red" : "black";
    text_format(out, "  object%zu [", number);
    add_label(out, wait->object);
    text_add(out, "];\n");
    VECTOR_EACH(owner, &waiter->owners)
        text_format(out, "  object%zu -> thread%d [label=\"%s\", color=%s];\n", number, (*owner)->thread->id,
                    wait_is_for_lock(wait) ? "held by" : "up to", colour);
    if (waiter->owner_is_dead) {
        text_format(out, "  thread%d [shape=box, style=dashed, label=\"", wait->owner);
        text_format(out, wait->owner == MANAGED_OWNER_ENDED ? "its thread" : "thread %d", wait->owner);
        text_add(out, "\\nno longer exists\"];\n");
        text_format(out, "  object%zu -> thread%d [label=\"held by\", color=red];\n", number, wait->owner);
    }
    return number;
}

/* A group is drawn as its first member. */
static void add_goroutines(const struct analysis *analysis, const struct task_group *group, struct text *out)
{
    const struct managed_task *first = group->members.items[0];
    struct backtrace backtrace = backtrace_describe(analysis->snapshot, &group->stack, false);
    const char *colour = first->is_stuck ? "red" : "black";
    SCOPED(text_free) struct text label = {0};
    text_format(&label, "goroutine %" PRIu64, first->at.id);
    if (group->members.count > 1)
        text_format(&label, " (and %zu more)", group->members.count - 1);
    text_format(&label, "\n%s\n%s", go_wording_place(analysis, &backtrace), group->state);
    text_format(out, "  goroutines%zu [shape=box, color=%s, ", group->index, colour);
    add_label(out, label.bytes);
    text_add(out, "];\n");
    for (size_t index = 0; index < first->object_count; index++) {
        text_format(out, "  go%" PRIx64 " [", first->objects[index]);
        add_label(out, go_wording_object(analysis, first, index));
        text_format(out, "];\n  goroutines%zu -> go%" PRIx64 " [label=\"waits for\", color=%s];\n", group->index,
                    first->objects[index], colour);
    }
    if (first->waits_on && first->object_count == 1)
        text_format(out, "  go%" PRIx64 " -> goroutines%zu [label=\"up to\", color=red];\n", first->objects[0],
                    first->waits_on->group->index);
}

void analysis_report_graph(const struct analysis *analysis, struct text *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct table objects = {0};
    text_add(out, "digraph waits {\n  rankdir=LR;\n  node [fontname=sans];\n  edge [fontname=sans, fontsize=10];\n");
    VECTOR_EACH(each, &analysis->graph.waiters) {
        const struct waiter *waiter = *each;
        if (task_thread_is_idle(waiter))
            continue;
        const char *colour = waiter->is_stuck ? "red" : "black";
        text_format(out, "  thread%d [shape=box, color=%s, ", waiter->thread->id, colour);
        add_label(out, arena_format(&arena, "%s\n%s\n%s", wording_thread(analysis, waiter),
                                    analysis_group_of(analysis, waiter)->place,
                                    waiter->wait.object ? "" : wording_activity(analysis, waiter)));
        text_add(out, "];\n");
        if (waiter->wait.object) {
            size_t object = add_object(&arena, &objects, waiter, out);
            text_format(out, "  thread%d -> object%zu [label=\"waits for\", color=%s];\n", waiter->thread->id, object,
                        colour);
        }
    }
    if (analysis->tasks)
        VECTOR_EACH(group, &analysis->tasks->groups)
            if (!(*group)->is_system)
                add_goroutines(analysis, *group, out);
    text_add(out, "}\n");
}
