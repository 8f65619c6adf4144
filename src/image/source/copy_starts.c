#include "image/source/copy_starts.h"

#include "base/table.h"
#include "image/source/first_instructions.h"

void copy_own_nodes(const struct source_function *function, const struct source_scope *scope, struct node_set *out)
{
    const struct control_graph *graph = &function->graph;
    node_set_clear(out);
    VECTOR_EACH(range, &scope->ranges)
        for (uint32_t node = graph_node_from(graph, range->start);
             node < graph->count && graph->items[node].point.address < range->end; node++)
            node_set_add(out, node);
}

bool copy_starts_at(const struct copy_starts *starts, const struct source_scope *scope, uint32_t node)
{
    VECTOR_EACH(each, &starts->at_node[node])
        if (*each == scope)
            return true;
    return false;
}

static bool is_mark_of(const struct source_row *row, const struct source_scope *scope)
{
    return row->is_statement && row->position.line == scope->declared.line &&
           row->position.column == scope->declared.column && source_same_file(row->position.file, scope->declared.file);
}

static bool has_other_statement(const struct source_function *function, const struct source_scope *scope)
{
    VECTOR_EACH(range, &scope->ranges)
        for (size_t index = source_row_from(function, range->start);
             index < function->rows.count && function->rows.items[index].address < range->end; index++)
            if (source_same_file(function->rows.items[index].position.file, scope->declared.file) &&
                (function->rows.items[index].position.line != scope->declared.line ||
                 function->rows.items[index].position.column != scope->declared.column))
                return true;
    return false;
}

static size_t count_marks(const struct source_function *function, const struct source_scope *scope, uint64_t address)
{
    size_t count = 0;
    for (size_t index = source_row_from(function, address);
         index < function->rows.count && function->rows.items[index].address == address; index++)
        count += is_mark_of(&function->rows.items[index], scope);
    return count;
}

static uint64_t distance_to(const struct source_scope *scope, uint64_t address)
{
    uint64_t nearest = scope->ranges.count ? UINT64_MAX : UINT64_MAX - 1;
    VECTOR_EACH(range, &scope->ranges)
        nearest = smaller(nearest, address < range->start ? range->start - address
                                   : address < range->end ? 0
                                                          : 4 * (address - range->end + 1));
    return nearest;
}

static void add_start(struct copy_starts *starts, const struct source_scope *scope, uint64_t address,
                      struct arena *arena)
{
    struct copy_start *start = &starts->of_scope[scope - starts->function->scopes.items];
    uint32_t node = graph_node_at(&starts->function->graph, address);
    if (node == NO_NODE || !starts->function->graph.items[node].first_visit || scope->is_part)
        return;
    if (node_list_has(&start->nodes, node))
        start->is_doubtful = true; /* several calls have become one */
    else
        VECTOR_PUSH(arena, &start->nodes, node);
}

/* Gives the marks at `address` that no DW_AT_entry_pc accounts for to the nearest of `copies`. */
static void add_repeated_marks(struct copy_starts *starts, const struct scope_list *copies, uint64_t address,
                               struct arena *arena)
{
    const struct source_function *function = starts->function;
    size_t count = count_marks(function, copies->items[0], address);
    size_t stated = address == function->address &&
                    is_mark_of(&(struct source_row){0, function->scopes.items->declared, true}, copies->items[0]);
    const struct source_scope *nearest = NULL;
    VECTOR_EACH(copy, copies) {
        stated += (*copy)->stated_entry == address;
        if (!nearest || distance_to(*copy, address) <= distance_to(nearest, address))
            nearest = *copy;
    }
    if (count > stated && nearest)
        add_start(starts, nearest, address, arena);
}

/* In a function that a macro has made, every statement has the position of the name. */
static void add_marked(struct copy_starts *starts, bool *is_marked, struct arena *arena)
{
    const struct source_function *function = starts->function;
    struct table by_position = {0};
    VECTOR_EACH(scope, &function->scopes) {
        if (!scope->parent || !scope->stated_entry || !count_marks(function, scope, scope->stated_entry))
            continue;
        is_marked[scope - function->scopes.items] = true;
        add_start(starts, scope, scope->stated_entry, arena);
        const int key[] = {scope->declared.line, scope->declared.column};
        struct scope_list **alike = (struct scope_list **)table_slot(&by_position, arena, key, sizeof key);
        *alike = *alike ?: ARENA_NEW(arena, struct scope_list);
        VECTOR_PUSH(arena, *alike, scope);
    }
    struct scope_list copies = {0};
    VECTOR_EACH(row, &function->rows) {
        const int key[] = {row->position.line, row->position.column};
        const struct scope_list *alike = row->is_statement ? table_find(&by_position, key, sizeof key) : NULL;
        bool has_statements = false;
        copies.count = 0;
        for (size_t index = 0; alike && index < alike->count; index++) {
            if (!is_mark_of(row, alike->items[index]))
                continue;
            VECTOR_PUSH(arena, &copies, alike->items[index]);
            has_statements = has_statements || has_other_statement(function, alike->items[index]);
        }
        bool is_first = true;
        for (const struct source_row *before = row;
             has_statements && before > function->rows.items && (--before)->address == row->address;)
            is_first &= !is_mark_of(before, copies.items[0]);
        if (has_statements && is_first)
            add_repeated_marks(starts, &copies, row->address, arena);
    }
}

/* Where gcc has merged the ends of two repeats, a call that has begun runs into the other's mark. */
static bool joins_a_start(const struct control_graph *graph, const struct node_set *own, const struct node_list *starts)
{
    VECTOR_EACH(start, starts) {
        const struct node_list *ways = &graph->items[*start].predecessors;
        VECTOR_EACH(before, ways)
            if (ways->count > 1 && node_set_has(own, *before) && !graph_goes_back(graph, *before, *start))
                return true;
    }
    return false;
}

struct copy_starts copy_starts_find(const struct source_function *function, struct arena *arena)
{
    const struct control_graph *graph = &function->graph;
    struct copy_starts starts = {function, ARENA_ARRAY(arena, struct copy_start, function->scopes.count),
                                 ARENA_ARRAY(arena, struct scope_list, graph->count), node_set_create(graph, arena)};
    struct node_set own = node_set_create(graph, arena);
    bool *is_marked = ARENA_ARRAY(arena, bool, function->scopes.count);
    add_marked(&starts, is_marked, arena);
    for (size_t index = 1; index < function->scopes.count; index++) {
        const struct source_scope *scope = &function->scopes.items[index];
        if (!is_marked[index] && !scope->is_part) {
            copy_own_nodes(function, scope, &own);
            struct first_instructions first = first_instructions_of(function, &own, &starts.spare, arena);
            starts.of_scope[index] = (struct copy_start){first.nodes, first.is_doubtful};
        } else if (starts.of_scope[index].nodes.count > 1) {
            copy_own_nodes(function, scope, &own);
            starts.of_scope[index].is_doubtful |= joins_a_start(graph, &own, &starts.of_scope[index].nodes);
        }
        VECTOR_EACH(node, &starts.of_scope[index].nodes)
            VECTOR_PUSH(arena, &starts.at_node[*node], scope);
    }
    return starts;
}

/* Whether the instruction shows that the caller has had control. */
static bool is_callers(const struct source_function *function, const struct node_set *own, uint32_t node)
{
    uint64_t address = function->graph.items[node].point.address;
    const struct source_row *row = source_row_at(function, address);
    if (node_set_has(own, node) || !row)
        return false;
    if (!function->marks_statements)
        return row->position.line &&
               (function->is_go || function->graph.items[node].instruction.operation != MACHINE_NOP);
    for (; row >= function->rows.items && row->address == address; row--)
        if (row->is_statement)
            return true;
    return false;
}

/* gcc pads before the first instruction of a loop. A mark that lay outside the loop would be on the padding. */
static bool is_marked_in_loop(const struct source_function *function, uint32_t start)
{
    const struct graph_node *node = &function->graph.items[start];
    return function->marks_statements && start && node[-1].instruction.operation == MACHINE_NOP;
}

bool copy_starts_own_loop(struct copy_starts *starts, const struct source_scope *scope, const struct node_set *own,
                          uint32_t from, uint32_t start)
{
    const struct source_function *function = starts->function;
    struct node_set *seen = &starts->spare;
    if (!node_set_has(own, from) || !graph_goes_back(&function->graph, from, start) ||
        (scope->stated_entry && is_marked_in_loop(function, start)))
        return false;
    node_set_clear(seen);
    node_set_add(seen, from);
    for (size_t next = 0; next < seen->members.count; next++) {
        uint32_t node = seen->members.items[next];
        if (node == start)
            return true;
        VECTOR_EACH(before, &function->graph.items[node].predecessors)
            if (!copy_starts_at(starts, scope, node) && (*before == start || !is_callers(function, own, *before)))
                node_set_add(seen, *before);
    }
    return false;
}
