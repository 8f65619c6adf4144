/* Finds the instruction with which each execution of an inlined copy starts, for copy_points.c.
 *
 * When it optimises, gcc puts a row in the line table there, with the position of the function's name. It repeats that
 * row whenever it repeats the code, though DW_AT_entry_pc can give only one. For other compilers, see
 * first_instructions.h. */
#pragma once

#include "image/source/source_function.h"

struct copy_start {
    struct node_list nodes;
    bool is_doubtful;
};

struct scope_list {
    VECTOR_OF(const struct source_scope *);
};

struct copy_starts {
    const struct source_function *function;
    struct copy_start *of_scope;
    struct scope_list *at_node; /* each in the order of the function's scopes */
    struct node_set spare;
};

struct copy_starts copy_starts_find(const struct source_function *function, struct arena *arena);
bool copy_starts_at(const struct copy_starts *starts, const struct source_scope *scope, uint32_t node);

/* Whether the edge to one of the copy's starts is a turn of its own loop, and not of a loop that calls it again. */
bool copy_starts_own_loop(struct copy_starts *starts, const struct source_scope *scope, const struct node_set *own,
                          uint32_t from, uint32_t start);

/* Leaves its instructions in `out`, with those of the copies within it. */
void copy_own_nodes(const struct source_function *function, const struct source_scope *scope, struct node_set *out);
