/* The call graph, for Graphviz. Only the costliest routines are drawn, since a graph of thousands cannot be read or
 * laid out. An edge that passes through routines that are not drawn is dashed. */
#include "output/escape.h"
#include "output/pictures/labels.h"
#include "output/pictures/picture.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_NODES = 80 };

struct edge {
    uint32_t from, to;
    uint64_t weight, calls;
    bool is_direct;
};

struct edges {
    VECTOR_OF(struct edge *);
    struct table by_ends;
};

static void add_quoted(struct text *out, const char *untrusted)
{
    SCOPED(text_free) struct text name = {0};
    label_add_name(&name, untrusted, "");
    escape_for_graphviz(out, text_string(&name));
}

static void add_node(const struct profile *profile, const struct routine_cost *cost, struct text *out)
{
    double self = label_percent(profile, cost->self);
    double total = label_percent(profile, cost->total);
    text_format(out, "  n%" PRIu32 " [label=\"", cost->routine->index);
    add_quoted(out, cost->routine->name);
    text_add(out, cost->routine->module[0] ? "\\n" : "");
    add_quoted(out, cost->routine->module);
    text_format(out, "\\nself %.1f%%, total %.1f%%\", fontsize=%.0f, fillcolor=\"%s %.2f 1\"];\n", self, total,
                11 + self / 4, cost->routine->kind == ROUTINE_USER ? "0.08" : "0.55", 0.05 + total / 160);
}

static struct edges find_edges(const struct profile *profile, const bool *is_drawn, struct arena *arena)
{
    struct edges edges = {0};
    for (const struct path *path = path_next(&profile->root); path; path = path_next(path)) {
        if (!is_drawn[path->routine->index])
            continue;
        const struct path *caller = path->parent;
        while (caller->routine && !is_drawn[caller->routine->index])
            caller = caller->parent;
        if (!caller->routine)
            continue;
        const uint32_t ends[] = {caller->routine->index, path->routine->index};
        void **slot = table_slot(&edges.by_ends, arena, ends, sizeof ends);
        if (!*slot) {
            *slot = arena_copy(arena, &(struct edge){ends[0], ends[1]}, sizeof(struct edge));
            VECTOR_PUSH(arena, &edges, *slot);
        }
        struct edge *edge = *slot;
        /* Recursion would count the same time again at each level. */
        edge->weight = smaller(edge->weight + path->total, profile->costs[edge->to].total);
        edge->calls += path->calls;
        edge->is_direct |= caller == path->parent;
    }
    return edges;
}

static void add_edge(const struct profile *profile, const struct edge *edge, struct text *out)
{
    text_format(out, "  n%" PRIu32 " -> n%" PRIu32 " [label=\" %s", edge->from, edge->to,
                label_weight(profile, edge->weight).text);
    if (profile->has_calls)
        text_format(out, "\\n x%" PRIu64, edge->calls);
    text_format(out, "\", penwidth=%.1f%s];\n", 1 + label_percent(profile, edge->weight) / 20,
                edge->is_direct ? "" : ", style=dashed");
}

static int compare_totals(const void *left, const void *right)
{
    const struct routine_cost *first = left;
    const struct routine_cost *second = right;
    if (first->total != second->total)
        return first->total > second->total ? -1 : 1;
    return first->routine->index < second->routine->index ? -1 : 1;
}

void render_graphviz(const struct picture *picture, struct text *out)
{
    const struct profile *profile = picture->profile;
    SCOPED(arena_free) struct arena arena = {0};
    size_t count = 0;
    struct routine_cost *costs = profile_rank(profile, &arena, &count);
    qsort(costs, count, sizeof *costs, compare_totals);

    text_add(out, "digraph calls {\n  graph [fontname=\"sans-serif\", labelloc=t, label=\"");
    add_quoted(out, picture->title);
    if (count > MOST_NODES)
        text_format(out, "\\nthe %d costliest of %zu functions", MOST_NODES, count);
    if (picture->losses)
        text_format(out, "\\nincomplete: %" PRIu64 " drops and errors", picture->losses);
    text_add(out, "\"];\n  node [fontname=\"sans-serif\", shape=box, style=\"rounded,filled\", color=gray50];\n"
                  "  edge [fontname=\"sans-serif\", fontsize=10, color=gray40];\n");
    bool *is_drawn = ARENA_ARRAY(&arena, bool, profile->routines.count);
    for (size_t index = 0; index < smaller(count, MOST_NODES); index++) {
        is_drawn[costs[index].routine->index] = true;
        add_node(profile, &costs[index], out);
    }
    struct edges edges = find_edges(profile, is_drawn, &arena);
    VECTOR_EACH(edge, &edges)
        add_edge(profile, *edge, out);
    text_add(out, "}\n");
}
