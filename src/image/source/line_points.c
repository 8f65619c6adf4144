/* Where gcc has marked each statement, a line starts at the marks of its first one. Otherwise it starts at the first of
 * its instructions to run. */
#include "image/source/line_points.h"

#include "base/table.h"
#include "image/source/copy_starts.h"
#include "image/source/first_instructions.h"

struct rows {
    VECTOR_OF(const struct source_row *);
};

struct line {
    struct line_point point;
    struct rows rows;
};

struct finder {
    const struct source_function *function;
    const struct source_scope **scopes; /* by row; NULL until it is needed */
    int *last_lines;                    /* by scope: the last that any instruction of its function has; or NULL */
    struct node_set piece, spare;
    struct arena temporary;
    struct arena *arena;
};

static bool is_same_function(const struct source_scope *first, const struct source_scope *second)
{
    return first->declared.line == second->declared.line && first->declared.column == second->declared.column &&
           source_same_file(first->declared.file, second->declared.file);
}

static void find_last_lines(struct finder *finder)
{
    const struct source_function *function = finder->function;
    finder->last_lines = ARENA_ARRAY(&finder->temporary, int, function->scopes.count);
    VECTOR_EACH(row, &function->rows) {
        const struct source_scope *scope = source_scope_at(function, row->address);
        int *last = &finder->last_lines[scope - function->scopes.items];
        if (row == source_row_at(function, row->address) && !row->is_statement &&
            source_same_file(row->position.file, scope->declared.file))
            *last = larger(*last, row->position.line);
    }
}

static uint64_t distance_to(const struct source_scope *scope, uint64_t address)
{
    uint64_t nearest = address >= scope->stated_entry ? address - scope->stated_entry : UINT64_MAX;
    VECTOR_EACH(range, &scope->ranges)
        nearest = smaller(nearest, address < range->start ? range->start - address
                                   : address < range->end ? 0
                                                          : address - range->end + 1);
    return nearest;
}

/* A mark is before the first instruction of its statement, if that has any, and that may belong to any other copy. So
 * the mark's function is the one that is declared nearest above it, preferably of those that are known to reach it. */
static const struct source_scope *scope_of_mark(struct finder *finder, const struct source_row *row)
{
    const struct source_function *function = finder->function;
    const struct source_scope *best = NULL;
    bool best_reaches = false;
    if (!finder->last_lines)
        find_last_lines(finder);
    VECTOR_EACH(scope, &function->scopes) {
        if (scope->declared.line > row->position.line || !source_same_file(scope->declared.file, row->position.file))
            continue;
        bool reaches = finder->last_lines[scope - function->scopes.items] >= row->position.line;
        if (!best || (reaches == best_reaches ? scope->declared.line > best->declared.line : reaches)) {
            best = scope;
            best_reaches = reaches;
        }
    }
    const struct source_scope *nearest = best;
    VECTOR_EACH(scope, &function->scopes)
        if (best && is_same_function(scope, best) &&
            distance_to(scope, row->address) <= distance_to(nearest, row->address))
            nearest = scope;
    return nearest ?: source_scope_at(function, row->address);
}

static const struct source_scope *scope_of(struct finder *finder, const struct source_row *row)
{
    const struct source_function *function = finder->function;
    const struct source_scope **scope = &finder->scopes[row - function->rows.items];
    if (!*scope)
        *scope = function->marks_statements ? scope_of_mark(finder, row) : source_scope_at(function, row->address);
    return *scope;
}

/* The last mark of the same copy among the rows at `address` that are before `end`; or NULL. */
static const struct source_row *last_mark(struct finder *finder, const struct source_scope *scope, uint64_t address,
                                          const struct source_row *end)
{
    while (end > finder->function->rows.items && (--end)->address == address)
        if (end->is_statement && scope_of(finder, end) == scope)
            return end;
    return NULL;
}

/* All the statements of a macro have one position. Only the first can follow another line. */
static bool follows_other_line(struct finder *finder, const struct source_row *row, uint32_t start)
{
    const struct source_function *function = finder->function;
    const struct source_scope *scope = scope_of(finder, row);
    const struct source_row *mark = last_mark(finder, scope, row->address, row);
    if (mark)
        return mark->position.line != row->position.line;
    node_set_clear(&finder->spare);
    node_set_add(&finder->spare, start);
    for (size_t next = 0; next < finder->spare.members.count; next++) {
        const struct graph_node *node = &function->graph.items[finder->spare.members.items[next]];
        if (node->is_root)
            return true;
        VECTOR_EACH(before, &node->predecessors) {
            uint64_t address = function->graph.items[*before].point.address;
            mark = last_mark(finder, scope, address, function->rows.items + source_row_from(function, address + 1));
            if (mark && mark->position.line != row->position.line)
                return true;
            if (!mark)
                node_set_add(&finder->spare, *before);
        }
    }
    return false;
}

static uint32_t node_of(const struct finder *finder, const struct source_row *row)
{
    uint32_t node = graph_node_at(&finder->function->graph, row->address);
    return node != NO_NODE && finder->function->graph.items[node].first_visit ? node : NO_NODE;
}

static void add_marks(struct finder *finder, struct line *line)
{
    const struct graph_node *nodes = finder->function->graph.items;
    const struct source_row *first = line->rows.items[0];
    VECTOR_EACH(row, &line->rows)
        if (nodes[node_of(finder, *row)].first_visit < nodes[node_of(finder, first)].first_visit)
            first = *row;
    node_set_clear(&finder->piece);
    VECTOR_EACH(row, &line->rows) {
        uint32_t node = node_of(finder, *row);
        if ((*row)->position.column != first->position.column ||
            (*row != first && !follows_other_line(finder, *row, node)))
            continue;
        if (node_set_add(&finder->piece, node))
            VECTOR_PUSH(finder->arena, &line->point.nodes, node);
        else
            line->point.is_doubtful = true;
    }
}

static void add_first_instructions(struct finder *finder, struct line *line)
{
    const struct source_function *function = finder->function;
    const struct control_graph *graph = &function->graph;
    node_set_clear(&finder->piece);
    VECTOR_EACH(row, &line->rows)
        for (uint32_t node = node_of(finder, *row);
             node < graph->count && source_row_at(function, graph->items[node].point.address) == *row; node++)
            node_set_add(&finder->piece, node);
    struct first_instructions first = first_instructions_of(function, &finder->piece, &finder->spare, finder->arena);
    line->point.nodes = first.nodes;
    line->point.is_doubtful = first.is_doubtful;
}

/* Variables are not yet in their places while the frame is being set up. */
static void pass_prologue(const struct finder *finder, struct line_point *point)
{
    const struct source_function *function = finder->function;
    uint64_t end = function->is_go ? function->graph.function.entry.address : source_prologue_end(function);
    uint32_t body = graph_node_at(&function->graph, end);
    VECTOR_EACH(node, &point->nodes)
        if (function->graph.items[*node].point.address == function->address && body != NO_NODE &&
            !function->marks_statements)
            *node = body;
}

/* A line that only makes a call has no instruction of its own once that is inlined. */
static void add_calls(struct finder *finder, struct line_filter filter, struct line_points *points)
{
    const struct source_function *function = finder->function;
    VECTOR_EACH(scope, &function->scopes) {
        bool is_wanted = scope->parent && scope->called.file && filter.accepts(filter.context, scope->called);
        VECTOR_EACH(point, points)
            is_wanted = is_wanted && (point->scope != scope->parent || point->position.line != scope->called.line);
        if (!is_wanted || function->marks_statements)
            continue;
        copy_own_nodes(function, scope, &finder->piece);
        struct first_instructions first =
            first_instructions_of(function, &finder->piece, &finder->spare, finder->arena);
        if (first.nodes.count)
            VECTOR_PUSH(finder->arena, points,
                        (struct line_point){scope->parent, scope->called, first.nodes, first.is_doubtful});
    }
}

struct line_points line_points_find(const struct source_function *function, struct line_filter filter,
                                    struct arena *arena)
{
    struct finder finder = {function, .arena = arena};
    struct arena *temporary = &finder.temporary;
    finder.scopes = ARENA_ARRAY(temporary, const struct source_scope *, function->rows.count);
    finder.piece = node_set_create(&function->graph, temporary);
    finder.spare = node_set_create(&function->graph, temporary);
    struct table known = {0};
    struct {
        VECTOR_OF(struct line *);
    } lines = {0};
    VECTOR_EACH(row, &function->rows) {
        if (!row->position.line || !row->position.file || (function->marks_statements && !row->is_statement) ||
            node_of(&finder, row) == NO_NODE || !filter.accepts(filter.context, row->position))
            continue;
        const uintptr_t key[] = {(uintptr_t)scope_of(&finder, row), (uintptr_t)row->position.file, row->position.line};
        struct line **line = (struct line **)table_slot(&known, temporary, key, sizeof key);
        if (!*line) {
            *line = arena_copy(temporary, &(struct line){{scope_of(&finder, row), row->position}}, sizeof **line);
            VECTOR_PUSH(temporary, &lines, *line);
        }
        VECTOR_PUSH(temporary, &(*line)->rows, row);
    }
    struct line_points points = {0};
    VECTOR_EACH(line, &lines) {
        (function->marks_statements ? add_marks : add_first_instructions)(&finder, *line);
        pass_prologue(&finder, &(*line)->point);
        if ((*line)->point.nodes.count)
            VECTOR_PUSH(arena, &points, (*line)->point);
    }
    add_calls(&finder, filter, &points);
    arena_free(temporary);
    return points;
}
