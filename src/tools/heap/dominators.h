/* What each object retains: itself, and all that can be reached only through it. */
#pragma once

#include "tools/heap/graph.h"

/* The reachable objects are numbered from 1, each after the one that dominates it. 0 stands for the roots together. */
struct dominators {
    uint32_t count;     /* with that one */
    uint32_t *objects;  /* by those numbers, as are the rest */
    uint32_t *parents;  /* the nearest that dominates it */
    uint64_t *retained; /* in bytes */
};

/* Frees the graph's references. */
void dominators_find(struct graph *graph, struct dominators *out);
void dominators_free(struct dominators *dominators);

/* Adds to `out`, by the types' numbers, what the objects of each type retain, with nothing counted twice for a type. */
void dominators_sum_by_type(const struct dominators *dominators, const struct graph *graph, size_t type_count,
                            uint64_t *out);
