#include "image/code/control_graph.h"

#include "base/order.h"
#include "base/table.h"
#include "image/code/endless_calls.h"
#include "image/unwind/eh_frame.h"
#include "machine/page.h"

enum { LARGEST_TABLE = 1 << 14, MOST_SWITCH_EDGES = 1 << 18 };

uint32_t graph_node_from(const struct control_graph *graph, uint64_t address)
{
    return address ? COUNT_UP_TO(graph->items, graph->count, point.address, address - 1) : 0;
}

uint32_t graph_node_at(const struct control_graph *graph, uint64_t address)
{
    uint32_t node = graph_node_from(graph, address);
    return node < graph->count && graph->items[node].point.address == address ? node : NO_NODE;
}

struct node_set node_set_create(const struct control_graph *graph, struct arena *arena)
{
    return (struct node_set){.rounds = ARENA_ARRAY(arena, uint32_t, graph->count), .round = 1, .arena = arena};
}

void node_set_clear(struct node_set *set)
{
    set->members.count = 0;
    set->round++;
}

bool node_set_add(struct node_set *set, uint32_t node)
{
    if (node_set_has(set, node))
        return false;
    set->rounds[node] = set->round;
    VECTOR_PUSH(set->arena, &set->members, node);
    return true;
}

bool graph_spins_through(const struct control_graph *graph, uint32_t node)
{
    if (graph->items[node].loop == NO_NODE)
        return false;
    SCOPED(arena_free) struct arena arena = {0};
    struct node_set seen = node_set_create(graph, &arena);
    for (size_t next = 0, from = node;; from = seen.members.items[next++]) {
        VECTOR_EACH(after, &graph->items[from].successors)
            if (!graph_node_calls(&graph->items[from]))
                node_set_add(&seen, *after);
        if (node_set_has(&seen, node) || next == seen.members.count)
            return node_set_has(&seen, node);
    }
}

/* A table has addresses, or distances from its own start. Its length is not known, so it is read for as long as its
 * entries lead to instructions, or until the next table. */
static void read_table(struct elf_image *image, const struct control_graph *graph, uint64_t table, size_t width,
                       const struct table *named, struct node_set *cases)
{
    for (uint64_t at = table; at < table + LARGEST_TABLE * width; at += width) {
        uint64_t entry = 0;
        if ((at != table && table_find(named, &at, sizeof at)) || elf_image_read(image, at, &entry, width) != width)
            return;
        uint32_t node = graph_node_at(graph, width == sizeof entry ? entry : table + (int32_t)entry);
        if (node == NO_NODE)
            return;
        node_set_add(cases, node);
    }
}

/* The cases of all the function's switches together. */
static struct node_list find_cases(struct elf_image *image, const struct control_graph *graph, struct arena *arena)
{
    struct table named = {0};
    VECTOR_EACH(node, graph) {
        uint64_t addresses[MOST_NAMED_ADDRESSES];
        for (size_t count = node->instruction.target ? 0 : decoder_named_addresses(&node->instruction, addresses);
             count--;) {
            const struct segment *segment = elf_image_segment_at(image, addresses[count]);
            if (segment && addresses[count] >= PAGE_BYTES)
                *table_slot(&named, arena, &addresses[count], sizeof *addresses) =
                    arena_copy(arena, &addresses[count], sizeof *addresses);
        }
    }
    struct node_set cases = node_set_create(graph, arena);
    void *address = NULL;
    for (size_t position = 0; table_next(&named, &position, &address);) {
        read_table(image, graph, *(uint64_t *)address, sizeof(int32_t), &named, &cases);
        read_table(image, graph, *(uint64_t *)address, sizeof(uint64_t), &named, &cases);
    }
    return cases.members;
}

static bool may_switch(const struct graph_node *node)
{
    return node->instruction.flow == CONTROL_JUMPS_INDIRECTLY &&
           (!node->is_exit || node->point.condition == EXIT_IF_LEAVES);
}

static void add_successors(struct elf_image *image, struct control_graph *graph, struct arena *arena)
{
    SCOPED(arena_free) struct arena temporary = {0};
    size_t switches = 0;
    VECTOR_EACH(node, graph)
        switches += may_switch(node);
    struct node_list cases = switches ? find_cases(image, graph, &temporary) : (struct node_list){0};
    if (switches * cases.count > MOST_SWITCH_EDGES)
        cases.count = 0;
    VECTOR_EACH(node, graph) {
        const struct machine_instruction *instruction = &node->instruction;
        bool jumps = !node->is_exit && (instruction->flow == CONTROL_JUMPS || decoder_is_branch(instruction));
        node->never_returns = instruction->operation == MACHINE_CALL && call_never_returns(image, instruction);
        const uint32_t next[] = {decoder_falls_through(instruction) && !node->never_returns
                                     ? graph_node_at(graph, instruction->address + instruction->length)
                                     : NO_NODE,
                                 jumps ? graph_node_at(graph, instruction->target) : NO_NODE};
        for (size_t index = 0; index < COUNT_OF(next); index++)
            if (next[index] != NO_NODE && (index == 0 || next[1] != next[0]))
                VECTOR_PUSH(arena, &node->successors, next[index]);
        for (size_t index = 0; may_switch(node) && index < cases.count; index++)
            VECTOR_PUSH(arena, &node->successors, cases.items[index]);
        graph->has_unknown_jump |= may_switch(node) && !node->is_exit && !cases.count;
    }
}

/* Only the edges that it passes become predecessors, so padding is nobody's. */
static void search_from(struct control_graph *graph, uint32_t root, uint32_t *clock, struct arena *arena)
{
    struct visit {
        uint32_t node, edges_done;
    };
    SCOPED(memory_release) struct visit *path = memory_resize(NULL, graph->count, sizeof *path);
    bool follows_start = !*clock;
    size_t depth = 0;
    graph->items[root].is_root = true;
    for (uint32_t next = root; next != NO_NODE || depth;) {
        if (next != NO_NODE && !graph->items[next].first_visit) {
            graph->items[next].first_visit = ++*clock;
            graph->items[next].follows_start = follows_start;
            path[depth++] = (struct visit){next};
        }
        struct visit *visit = &path[depth - 1];
        struct graph_node *node = &graph->items[visit->node];
        next = visit->edges_done < node->successors.count ? node->successors.items[visit->edges_done++] : NO_NODE;
        if (next != NO_NODE) {
            VECTOR_PUSH(arena, &graph->items[next].predecessors, visit->node);
        } else {
            node->last_visit = ++*clock;
            depth--;
        }
    }
}

/* What follows a call that never returns may have been decoded for that reason alone. */
static bool is_filler(const struct graph_node *node)
{
    return node->instruction.operation == MACHINE_NOP || node->instruction.flow == CONTROL_STOPS;
}

static void search(struct elf_image *image, struct control_graph *graph, struct arena *arena)
{
    const struct frame_range *frame = frame_range_at(image, graph->function.address);
    bool has_switch = false;
    VECTOR_EACH(node, graph)
        has_switch |= may_switch(node);
    uint32_t clock = 0;
    search_from(graph, graph_node_at(graph, graph->function.address), &clock, arena);
    VECTOR_EACH(node, graph) {
        if (node->first_visit || is_filler(node))
            continue;
        bool is_after_end = node > graph->items && node[-1].never_returns;
        graph->has_unknown_jump |= has_switch && frame && !frame->has_landing_pads && !is_after_end;
        search_from(graph, node - graph->items, &clock, arena);
    }
}

static uint32_t outermost_loop(const struct control_graph *graph, uint32_t node)
{
    uint32_t loop = graph->items[node].loop;
    while (loop != NO_NODE && graph->items[loop].outer_loop != NO_NODE)
        loop = graph->items[loop].outer_loop;
    return loop;
}

/* The loops within it have been marked already. */
static void mark_loop(struct control_graph *graph, uint32_t first, struct node_set *body)
{
    node_set_clear(body);
    VECTOR_EACH(before, &graph->items[first].predecessors)
        if (graph_goes_back(graph, *before, first))
            node_set_add(body, *before);
    for (size_t next = 0; next < body->members.count; next++) {
        uint32_t node = body->members.items[next];
        uint32_t inner = outermost_loop(graph, node);
        if (inner == NO_NODE)
            graph->items[node].loop = first;
        else if (inner != first)
            graph->items[inner].outer_loop = first;
        VECTOR_EACH(before, &graph->items[node].predecessors)
            if (node != first && graph_goes_back(graph, *before, first))
                node_set_add(body, *before);
    }
}

static void find_loops(struct control_graph *graph)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct node_set body = node_set_create(graph, &arena);
    uint32_t *by_visit = ARENA_ARRAY(&arena, uint32_t, 2 * graph->count + 1); /* one more than the node */
    VECTOR_EACH(node, graph) {
        node->loop = node->outer_loop = NO_NODE;
        by_visit[node->first_visit] = node - graph->items + 1;
    }
    for (size_t visit = 2 * graph->count; visit > 0; visit--)
        if (by_visit[visit])
            mark_loop(graph, by_visit[visit] - 1, &body);
}

struct control_graph control_graph_make(struct elf_image *image, uint64_t address, struct arena *arena)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct function_points points = function_all_instructions(image, address, &temporary);
    struct control_graph graph = {ARENA_ARRAY(arena, struct graph_node, points.count), points.count, points.count,
                                  function_examine(image, address, arena)};
    VECTOR_EACH(node, &graph) {
        node->point = points.items[node - graph.items];
        decoder_decode(node->point.code, node->point.code_length, node->point.address, &node->instruction);
    }
    VECTOR_EACH(exit, &graph.function.exits) {
        uint32_t node = graph_node_at(&graph, exit->address);
        if (node != NO_NODE) {
            graph.items[node].point = *exit;
            graph.items[node].is_exit = true;
        }
    }
    if (graph.count) {
        add_successors(image, &graph, arena);
        search(image, &graph, arena);
        find_loops(&graph);
    }
    return graph;
}
