/* Which instruction of a function can follow which. Nodes are known by their indexes. */
#pragma once

#include "image/code/function_points.h"

#define NO_NODE UINT32_MAX

struct node_list {
    VECTOR_OF(uint32_t);
};

struct graph_node {
    struct function_point point; /* for an exit, with its condition */
    struct machine_instruction instruction;
    struct node_list successors, predecessors;
    uint32_t first_visit, last_visit; /* in a depth-first search from the function's start, and then from other roots */
    /* A loop is known by its first node. These are the innermost that the node is in, and for a first node the next
     * loop out; or NO_NODE. */
    uint32_t loop, outer_loop;
    bool is_exit;       /* of the function, on some executions or all */
    bool is_root;       /* control also arrives in a way that no edge shows */
    bool follows_start; /* it can be reached without a landing pad */
    bool never_returns; /* it is a call that does not */
};

struct control_graph {
    VECTOR_OF(struct graph_node); /* by address; none if the function has a problem */
    struct function function;
    bool has_unknown_jump; /* the targets of an indirect jump cannot be told */
};

struct control_graph control_graph_make(struct elf_image *image, uint64_t address, struct arena *arena);

/* The node that starts at `address`, or NO_NODE. */
uint32_t graph_node_at(const struct control_graph *graph, uint64_t address);
/* The first that starts there or later, or the count of nodes. */
uint32_t graph_node_from(const struct control_graph *graph, uint64_t address);

/* Whether the edge closes a loop. */
static inline bool graph_goes_back(const struct control_graph *graph, uint32_t from, uint32_t to)
{
    return graph->items[to].first_visit <= graph->items[from].first_visit &&
           graph->items[to].last_visit >= graph->items[from].last_visit;
}

static inline bool node_list_has(const struct node_list *list, uint32_t node)
{
    VECTOR_EACH(each, list)
        if (*each == node)
            return true;
    return false;
}

static inline bool graph_node_calls(const struct graph_node *node)
{
    return node->instruction.operation == MACHINE_CALL || node->instruction.operation == MACHINE_SYSTEM_CALL;
}

/* Whether control can come back to the node without making a call. */
bool graph_spins_through(const struct control_graph *graph, uint32_t node);

/* A set of nodes that is emptied at no cost. */
struct node_set {
    struct node_list members; /* in the order of their adding; removed ones stay listed */
    uint32_t *rounds;
    uint32_t round;
    struct arena *arena;
};

struct node_set node_set_create(const struct control_graph *graph, struct arena *arena);
void node_set_clear(struct node_set *set);
/* Returns whether it is new. */
bool node_set_add(struct node_set *set, uint32_t node);

static inline bool node_set_has(const struct node_set *set, uint32_t node)
{
    return set->rounds[node] == set->round;
}

static inline void node_set_remove(struct node_set *set, uint32_t node)
{
    set->rounds[node] = 0;
}
