/* Finds the instructions at which a function starts on each line of its source. */
#pragma once

#include "image/source/source_function.h"

/* A line, as one copy of its function has it. */
struct line_point {
    const struct source_scope *scope;
    struct source_position position;
    struct node_list nodes;
    bool is_doubtful; /* they may run more often or less often than the line does */
};

struct line_points {
    VECTOR_OF(struct line_point);
};

struct line_filter {
    bool (*accepts)(void *context, struct source_position position);
    void *context;
};

struct line_points line_points_find(const struct source_function *function, struct line_filter filter,
                                    struct arena *arena);
