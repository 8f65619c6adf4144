#include "tools/heap/chains.h"

#include <stdlib.h>

enum { LONGEST_CHAIN = 32, MOST_CHAINS = 1 << 17, FIRST_CAPACITY = 1 << 10, AHEAD = 8 };

/* A step that has been taken before. `to` is NO_CHAIN in a free slot. */
struct chain_step {
    uint32_t from, label, type, to;
};

static uint32_t add_chain(struct chains *chains, uint32_t parent, heap_label_t label, uint32_t type)
{
    if (chains->count == chains->capacity) {
        chains->capacity *= 2;
        chains->items = memory_resize(chains->items, chains->capacity, sizeof *chains->items);
    }
    const struct chain *above = &chains->items[parent];
    chains->items[chains->count] =
        (struct chain){parent, parent == NO_CHAIN ? chains->count : above->root, label, type, above->depth + 1};
    return chains->count++;
}

void chains_begin(struct managed_heap *heap, struct chains *out)
{
    *out = (struct chains){memory_allocate(FIRST_CAPACITY, sizeof *out->items),
                           1,
                           FIRST_CAPACITY,
                           heap,
                           heap_label(heap, "[...]"),
                           memory_allocate(FIRST_CAPACITY, sizeof *out->steps),
                           .step_capacity = FIRST_CAPACITY};
    out->items->type = NO_TYPE;
}

void chains_free(struct chains *chains)
{
    free(chains->items);
    free(chains->steps);
    *chains = (struct chains){0};
}

/* base/table.h would do, but this is asked once for every object. */
static struct chain_step *slot_for(const struct chains *chains, uint32_t from, heap_label_t label, uint32_t type)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    for (size_t index = ((from * odd + label) * odd + type) * odd >> 32;; index++) {
        struct chain_step *step = &chains->steps[index & (chains->step_capacity - 1)];
        if (step->to == NO_CHAIN || (step->from == from && step->label == label && step->type == type))
            return step;
    }
}

static uint32_t remember(struct chains *chains, struct chain_step step)
{
    if (++chains->step_count > chains->step_capacity / 2) {
        SCOPED(memory_release) struct chain_step *old = chains->steps;
        size_t count = chains->step_capacity;
        chains->step_capacity *= 2;
        chains->steps = memory_allocate(chains->step_capacity, sizeof *old);
        for (const struct chain_step *each = old; each < old + count; each++)
            if (each->to != NO_CHAIN)
                *slot_for(chains, each->from, each->label, each->type) = *each;
    }
    *slot_for(chains, step.from, step.label, step.type) = step;
    return step.to;
}

static uint32_t plain_step(struct chains *chains, uint32_t from, heap_label_t label, uint32_t type)
{
    return slot_for(chains, from, label, type)->to
               ?: remember(chains, (struct chain_step){from, label, type, add_chain(chains, from, label, type)});
}

uint32_t chains_root(struct chains *chains, heap_label_t words)
{
    return plain_step(chains, NO_CHAIN, words, NO_TYPE);
}

static void note_loop(struct chain *chain, heap_label_t label)
{
    size_t index = 0;
    while (index < MOST_LOOPS && chain->loops[index] != HEAP_NO_LABEL && chain->loops[index] != label)
        index++;
    if (index < MOST_LOOPS)
        chain->loops[index] = label;
    else
        chain->repeats = true;
}

/* The chain that the step folds into; or NO_CHAIN. */
static uint32_t fold(struct chains *chains, uint32_t from, heap_label_t label, uint32_t type)
{
    struct chain *items = chains->items;
    if (items[from].label == chains->gap_label)
        return plain_step(chains, items[from].parent, chains->gap_label, type);
    if (items[from].type == type && *chains->heap->labels.items[label] != '[') {
        note_loop(&items[from], label);
        return from;
    }
    uint32_t latest = NO_CHAIN;
    for (uint32_t each = from; each != NO_CHAIN; each = items[each].parent) {
        if (items[each].label != label || items[each].type != type)
            continue;
        if (latest != NO_CHAIN) {
            items[latest].repeats = true;
            return latest;
        }
        latest = each;
    }
    if (chains->count >= MOST_CHAINS && items[from].depth > 1)
        return plain_step(chains, items[from].root, chains->gap_label, type);
    return items[from].depth >= LONGEST_CHAIN ? plain_step(chains, from, chains->gap_label, type) : NO_CHAIN;
}

uint32_t chains_step(struct chains *chains, uint32_t from, heap_label_t label, uint32_t type)
{
    uint32_t to = slot_for(chains, from, label, type)->to;
    if (to != NO_CHAIN)
        return to;
    to = fold(chains, from, label, type);
    if (to == NO_CHAIN)
        return plain_step(chains, from, label, type);
    return chains->step_count < 4L * MOST_CHAINS ? remember(chains, (struct chain_step){from, label, type, to}) : to;
}

void chains_count(struct chains *chains, uint32_t chain, const struct graph *graph, uint32_t object)
{
    struct chain *item = &chains->items[chain];
    if (!item->count++)
        item->example = object;
    item->bytes += graph_size(graph, object);
}

void chains_finish(struct chains *chains)
{
    for (struct chain *chain = chains->items + chains->count - 1; chain > chains->items; chain--) {
        chain->total += chain->bytes;
        chains->items[chain->parent].total += chain->total;
    }
}

struct search {
    struct chains *chains;
    const struct graph *graph;
    uint32_t *chain_of, *queue;
    uint32_t queued;
};

static void reach(struct search *search, uint32_t from, heap_label_t label, uint32_t object)
{
    search->chain_of[object] = chains_step(search->chains, from, label, search->graph->types[object]);
    chains_count(search->chains, search->chain_of[object], search->graph, object);
    search->queue[search->queued++] = object;
}

/* A compiler drops the call of a function that only prefetches. */
#define INLINED static inline __attribute__((always_inline))

INLINED void prefetch_object(const struct search *search, uint32_t object)
{
    __builtin_prefetch(&search->chain_of[object]);
    __builtin_prefetch(&search->graph->types[object]);
    __builtin_prefetch(&search->graph->sizes[object]);
}

/* The objects of a large table come in no order, so that most of the search would be spent waiting for memory. */
INLINED void prefetch_queue(const struct search *search, uint32_t next)
{
    const struct graph *graph = search->graph;
    const uint32_t *queue = search->queue + next;
    if (search->queued - next <= 3 * AHEAD)
        return;
    __builtin_prefetch(&graph->first_reference[queue[3L * AHEAD]]);
    __builtin_prefetch(&search->chain_of[queue[3L * AHEAD]]);
    __builtin_prefetch(&graph->targets[graph->first_reference[queue[2L * AHEAD]]]);
    __builtin_prefetch(&graph->labels[graph->first_reference[queue[2L * AHEAD]]]);
    if (graph->first_reference[queue[AHEAD]] < graph->first_reference[queue[AHEAD] + 1])
        prefetch_object(search, graph->targets[graph->first_reference[queue[AHEAD]]]);
}

uint32_t *chains_find_shortest(struct chains *chains, struct graph *graph)
{
    SCOPED(memory_release) uint32_t *queue = graph_array(graph->count + 1, sizeof *queue);
    struct search search = {chains, graph, graph_array(graph->count + 1, sizeof(uint32_t)), queue};
    uint32_t next = 0;
    for (enum heap_root_kind kind = HEAP_ROOT_STATIC; kind <= HEAP_ROOT_OTHER; kind++) {
        VECTOR_EACH(root, &graph->roots) {
            if (root->kind != kind || search.chain_of[root->object] != NO_CHAIN)
                continue;
            root->counts = true;
            reach(&search, chains_root(chains, root->words), root->field, root->object);
        }
        for (; next < search.queued; next++) {
            uint32_t object = queue[next];
            prefetch_queue(&search, next);
            for (uint32_t index = graph->first_reference[object]; index < graph->first_reference[object + 1]; index++) {
                uint32_t target = graph->targets[index];
                if (index + AHEAD < graph->first_reference[object + 1])
                    prefetch_object(&search, graph->targets[index + AHEAD]);
                if (search.chain_of[target] == NO_CHAIN && graph->types[target] != NO_TYPE)
                    reach(&search, search.chain_of[object], graph->labels[index], target);
            }
        }
    }
    graph_drop(&graph->labels);
    chains_finish(chains);
    return search.chain_of;
}

static void add_label(const struct chains *chains, heap_label_t label, struct text *out)
{
    const char *name = chains->heap->labels.items[label];
    text_format(out, "%s%s", *name && *name != '[' ? "." : "", name);
}

void chain_add_link(const struct chains *chains, const struct chain *chain, struct text *out)
{
    add_label(chains, chain->label, out);
    size_t count = 0;
    for (; count < MOST_LOOPS && chain->loops[count] != HEAP_NO_LABEL; count++) {
        text_add(out, count ? "|" : "(");
        add_label(chains, chain->loops[count], out);
    }
    if (chain->repeats)
        text_add(out, count ? "|..." : "(...");
    if (count || chain->repeats)
        text_add(out, ")*");
}

const char *chain_expression(const struct chains *chains, const struct chain *chain, struct arena *arena)
{
    const struct chain *links[LONGEST_CHAIN + 1];
    size_t count = 0;
    for (; chain->depth > 1 && count < COUNT_OF(links); chain = &chains->items[chain->parent])
        links[count++] = chain;
    SCOPED(text_free) struct text text = {0};
    while (count)
        chain_add_link(chains, links[--count], &text);
    return arena_string(arena, text_string(&text));
}
