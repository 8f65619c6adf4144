/* An analysis's wait graph, for Graphviz. */
#include "tools/analyze/report/report.h"

#include "output/escape.h"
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
        text_format(out, "  thread%d [shape=box, style=dashed, label=\"thread %d\\nno longer exists\"];\n", wait->owner,
                    wait->owner);
        text_format(out, "  object%zu -> thread%d [label=\"held by\", color=red];\n", number, wait->owner);
    }
    return number;
}

void analysis_report_graph(const struct analysis *analysis, struct text *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct table objects = {0};
    text_add(out, "digraph waits {\n  rankdir=LR;\n  node [fontname=sans];\n  edge [fontname=sans, fontsize=10];\n");
    VECTOR_EACH(each, &analysis->graph.waiters) {
        const struct waiter *waiter = *each;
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
    text_add(out, "}\n");
}
