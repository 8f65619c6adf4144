/* Ways of reaching objects, folded into a tree. A chain starts at a root, and each link is a label and the type that it
 * leads to. Objects that are reached alike share a chain, however far down a list or a tree they are:
 *
 * - A field that leads to its own object's type, as `next` does, is noted on that object's link, and adds none.
 * - A link that a chain has twice already goes back to the second, which is marked as repeating.
 * - Past a limit on length or on their number, chains leave out their middle. */
#pragma once

#include "base/text.h"
#include "tools/heap/graph.h"

/* The first chain is above the roots, and stands for none. */
enum { NO_CHAIN, MOST_LOOPS = 3 };

struct chain {
    uint32_t parent, root;
    heap_label_t label; /* of a root: its words */
    uint32_t type;      /* NO_TYPE for a root */
    uint32_t depth;     /* 1 for a root */
    heap_label_t loops[MOST_LOOPS];
    bool repeats;
    uint32_t example;      /* an object */
    uint64_t count, bytes; /* of the objects that have this chain */
    uint64_t total;        /* with the bytes of the longer chains that start with it */
};

struct chains {
    struct chain *items; /* a parent before its children */
    size_t count, capacity;
    struct managed_heap *heap;
    heap_label_t gap_label;
    struct chain_step *steps;
    size_t step_count, step_capacity;
};

void chains_begin(struct managed_heap *heap, struct chains *out);
void chains_free(struct chains *chains);

uint32_t chains_root(struct chains *chains, heap_label_t words);
uint32_t chains_step(struct chains *chains, uint32_t from, heap_label_t label, uint32_t type);
/* Counts an object as having the chain. */
void chains_count(struct chains *chains, uint32_t chain, const struct graph *graph, uint32_t object);
/* Works out the totals. */
void chains_finish(struct chains *chains);

/* Gives the shortest chain of each object, for free(); NO_CHAIN for garbage. Settles which roots count, and frees the
 * graph's labels. */
uint32_t *chains_find_shortest(struct chains *chains, struct graph *graph);

static inline const char *chain_root_words(const struct chains *chains, const struct chain *chain)
{
    return chains->heap->labels.items[chains->items[chain->root].label];
}

/* Appends one link as a program would write it, such as .orders or [], and what repeats there, as in (.next)* */
void chain_add_link(const struct chains *chains, const struct chain *chain, struct text *out);
/* All of its links. */
const char *chain_expression(const struct chains *chains, const struct chain *chain, struct arena *arena);
