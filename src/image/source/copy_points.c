#include "image/source/copy_points.h"

#include "image/source/copy_starts.h"

#define ORDER_OF_EARLY_RETURN (INT64_C(1) << 41)
#define ORDER_OF_EARLY_ENTRY (ORDER_OF_EARLY_RETURN + 1)

struct finder {
    const struct source_function *function;
    const struct control_graph *graph;
    struct copy_starts starts;
    struct arena *arena;

    /* Of the copy in hand */
    const struct source_scope *scope;
    struct copy_points *points;
    struct node_set own, span, reached;
};

static bool is_start(const struct finder *finder, uint32_t node)
{
    return copy_starts_at(&finder->starts, finder->scope, node);
}

/* The copy that goes on past an instruction at which any start; or NULL. The others there have no code left. */
static const struct source_scope *runner_at(const struct finder *finder, uint32_t node)
{
    const struct source_scope *runner = NULL;
    bool holds_it = false;
    VECTOR_EACH(scope, &finder->starts.at_node[node]) {
        bool holds = code_ranges_hold(&(*scope)->ranges, finder->graph->items[node].point.address);
        if (holds || !holds_it)
            runner = *scope;
        holds_it |= holds;
    }
    return runner;
}

static bool may_join_span(const struct finder *finder, uint32_t node)
{
    const struct source_scope *runner = runner_at(finder, node);
    VECTOR_EACH(scope, &finder->starts.at_node[node])
        if (!is_start(finder, node) && !source_scope_holds(finder->scope, *scope))
            return false;
    if (runner && !source_scope_holds(finder->scope, runner))
        return false;
    return node_set_has(&finder->own, node) || !graph_node_calls(&finder->graph->items[node]);
}

/* A loop is the copy's own only if its own instruction closes it. */
static bool stays_in_call(struct finder *finder, uint32_t from, uint32_t to)
{
    if (is_start(finder, to))
        return copy_starts_own_loop(&finder->starts, finder->scope, &finder->own, from, to);
    return node_set_has(&finder->own, from) || !graph_goes_back(finder->graph, from, to);
}

/* Adds to `reached` what follows the starts, and then to `span` what leads on to the copy's own code. */
static void grow_span(struct finder *finder, const struct node_list *starts)
{
    node_set_clear(&finder->reached);
    node_set_clear(&finder->span);
    VECTOR_EACH(start, starts)
        if (may_join_span(finder, *start))
            node_set_add(&finder->reached, *start);
    for (size_t next = 0; next < finder->reached.members.count; next++) {
        uint32_t node = finder->reached.members.items[next];
        VECTOR_EACH(after, &finder->graph->items[node].successors)
            if (!is_start(finder, *after) && stays_in_call(finder, node, *after) && may_join_span(finder, *after))
                node_set_add(&finder->reached, *after);
        if (node_set_has(&finder->own, node) || (finder->starts.at_node[node].count && !is_start(finder, node)))
            node_set_add(&finder->span, node);
    }
    for (size_t next = 0; next < finder->span.members.count; next++) {
        uint32_t node = finder->span.members.items[next];
        VECTOR_EACH(before, &finder->graph->items[node].predecessors)
            if (node_set_has(&finder->reached, *before) && stays_in_call(finder, *before, node))
                node_set_add(&finder->span, *before);
    }
}

static bool is_entered_aside(struct finder *finder, uint32_t node)
{
    VECTOR_EACH(before, &finder->graph->items[node].predecessors)
        if (!node_set_has(&finder->span, *before) || !stays_in_call(finder, *before, node))
            return true;
    return finder->graph->items[node].is_root;
}

/* Takes out what control can also come to without a start, such as a tail that several calls share. */
static void shrink_span(struct finder *finder)
{
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        VECTOR_EACH(node, &finder->span.members) {
            if (node_set_has(&finder->span, *node) && !is_start(finder, *node) && is_entered_aside(finder, *node)) {
                node_set_remove(&finder->span, *node);
                has_changed = true;
            }
        }
    }
}

/* A few plain instructions may lie outside the span, but nothing that takes time. */
static bool span_has_all_work(const struct finder *finder, bool follows_start)
{
    VECTOR_EACH(index, &finder->own.members) {
        const struct graph_node *node = &finder->graph->items[*index];
        bool calls = (graph_node_calls(node) && !node->never_returns) ||
                     (node->is_exit && node->instruction.flow != CONTROL_RETURNS);
        if (calls && finder->scope->depth > DEEPEST_PAIRED_COPY)
            return false;
        if (node_set_has(&finder->span, *index) || node->follows_start != follows_start)
            continue;
        VECTOR_EACH(after, &node->successors)
            calls |= graph_goes_back(finder->graph, *index, *after) && node_set_has(&finder->own, *after) &&
                     !node_set_has(&finder->span, *after) && node->instruction.flow != CONTROL_JUMPS;
        if (calls)
            return false;
    }
    return true;
}

/* Adds a point that fires just before control goes from one instruction to the other. That is too early for a call. */
static bool add_edge(struct finder *finder, struct copy_point_list *list, uint32_t from, uint32_t to, int64_t order)
{
    const struct graph_node *node = &finder->graph->items[from];
    uint64_t next = finder->graph->items[to].point.address;
    struct copy_point edge = {node->point, next, order};
    edge.point.condition = EXIT_ALWAYS;
    if (node->instruction.flow == CONTROL_BRANCHES && (node->successors.count > 1 || node->is_exit)) {
        uint8_t taken = node->instruction.condition_code;
        edge.point.condition = EXIT_IF_FLAGS;
        edge.point.condition_code = node->instruction.target == next ? taken : decoder_opposite_condition(taken);
    } else if (node->successors.count > 1 || node->is_exit || graph_node_calls(node)) {
        return false;
    }
    VECTOR_PUSH(finder->arena, list, edge);
    return true;
}

static bool leaves_span(struct finder *finder, uint32_t from, uint32_t to)
{
    return node_set_has(&finder->span, from) && (!node_set_has(&finder->span, to) || !stays_in_call(finder, from, to));
}

static bool only_follows_span(struct finder *finder, uint32_t node)
{
    VECTOR_EACH(before, &finder->graph->items[node].predecessors)
        if (!leaves_span(finder, *before, node))
            return false;
    return !finder->graph->items[node].is_root;
}

static struct copy_point point_at(const struct finder *finder, uint32_t node, int64_t order)
{
    struct copy_point point = {finder->graph->items[node].point, finder->graph->items[node].point.address, order};
    point.point.condition = EXIT_ALWAYS;
    return point;
}

static bool add_returns(struct finder *finder)
{
    struct copy_point_list *returns = &finder->points->returns;
    int64_t depth = finder->scope->depth;
    node_set_clear(&finder->reached); /* the instructions after the span that have their point */
    VECTOR_EACH(index, &finder->span.members) {
        const struct graph_node *node = &finder->graph->items[*index];
        if (node_set_has(&finder->span, *index) && node->is_exit)
            VECTOR_PUSH(finder->arena, returns,
                        (struct copy_point){node->point, node->point.address, ORDER_OF_EARLY_RETURN - depth});
        VECTOR_EACH(after, &node->successors) {
            if (!leaves_span(finder, *index, *after))
                continue;
            if (!only_follows_span(finder, *after)) {
                if (!add_edge(finder, returns, *index, *after, ORDER_OF_EARLY_RETURN - depth))
                    return false;
            } else if (node_set_add(&finder->reached, *after)) {
                VECTOR_PUSH(finder->arena, returns, point_at(finder, *after, -depth));
            }
        }
    }
    return true;
}

/* Of the copies that start at one instruction, each that has no code left also ends there, before the next starts. */
static int64_t order_at(const struct finder *finder, uint32_t node, bool is_end)
{
    const struct source_scope *scope = finder->scope;
    const struct source_scope *runner = runner_at(finder, node) ?: scope;
    const struct source_scope *open = scope;
    while (!source_scope_holds(open, runner))
        open = open->parent;
    int64_t room = 2 * (int64_t)finder->function->scopes.count + 2;
    int64_t index = scope - finder->function->scopes.items;
    int64_t turn = is_end ? 2 * (index + (int64_t)scope->inner_count) + 1 - scope->depth : 2 * index - scope->depth;
    return open->depth * room + (open == scope && !is_end ? 0 : open == scope ? room - 1 : turn);
}

/* Where a copy starts with its own loop, the entry is on the other ways to that instruction. */
static bool add_entry(struct finder *finder, uint32_t start)
{
    struct copy_points *points = finder->points;
    const struct graph_node *node = &finder->graph->items[start];
    bool has_loop = false;
    VECTOR_EACH(before, &node->predecessors)
        has_loop |= stays_in_call(finder, *before, start);
    if (!has_loop) {
        VECTOR_PUSH(finder->arena, &points->entries, point_at(finder, start, order_at(finder, start, false)));
        if (!node_set_has(&finder->span, start))
            VECTOR_PUSH(finder->arena, &points->returns, point_at(finder, start, order_at(finder, start, true)));
        return true;
    }
    VECTOR_EACH(before, &node->predecessors)
        if (!stays_in_call(finder, *before, start) &&
            !add_edge(finder, &points->entries, *before, start, ORDER_OF_EARLY_ENTRY + finder->scope->depth))
            return false;
    return !node->is_root;
}

static void find_points(struct finder *finder, const struct copy_start *starts)
{
    struct copy_points *points = finder->points;
    points->is_doubtful = starts->is_doubtful;
    copy_own_nodes(finder->function, finder->scope, &finder->own);
    grow_span(finder, &starts->nodes);
    shrink_span(finder);
    VECTOR_EACH(start, &starts->nodes) {
        /* The mark of a copy with no code may lie at the end of another way to the same instruction. */
        points->is_doubtful |=
            !node_set_has(&finder->span, *start) && finder->graph->items[*start].predecessors.count > 1;
        if (!add_entry(finder, *start)) {
            *points = (struct copy_points){.problem = "its start cannot be told"};
            return;
        }
    }
    points->has_end = !finder->graph->has_unknown_jump &&
                      span_has_all_work(finder, finder->graph->items[starts->nodes.items[0]].follows_start) &&
                      add_returns(finder);
    if (!points->has_end)
        points->returns.count = 0;
}

struct copy_points *copy_points_find(const struct source_function *function, struct arena *arena)
{
    SCOPED(arena_free) struct arena temporary = {0};
    const struct control_graph *graph = &function->graph;
    struct copy_points *all = ARENA_ARRAY(arena, struct copy_points, function->scopes.count);
    struct finder finder = {function,
                            graph,
                            copy_starts_find(function, &temporary),
                            arena,
                            .own = node_set_create(graph, &temporary),
                            .span = node_set_create(graph, &temporary),
                            .reached = node_set_create(graph, &temporary)};
    for (size_t index = 1; index < function->scopes.count; index++) {
        finder.scope = &function->scopes.items[index];
        finder.points = &all[index];
        if (graph->function.problem)
            all[index].problem = arena_format(arena, "the function %s", graph->function.problem);
        else if (finder.starts.of_scope[index].nodes.count)
            find_points(&finder, &finder.starts.of_scope[index]);
    }
    return all;
}
