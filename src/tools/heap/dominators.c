/* This is the method known as Semi-NCA. Objects are numbered depth first. The semidominator of each is found as
 * Lengauer and Tarjan do, and its dominator is then the nearest ancestor of its parent that is numbered no higher than
 * that. */
#include "tools/heap/dominators.h"

#include <stdlib.h>

enum { AHEAD = 8 };

struct search {
    struct graph *graph;
    uint32_t count;
    uint32_t *numbers; /* by object; the rest are by number */
    uint32_t *parents, *semis;
    uint32_t *first_source, *sources; /* of the references that come from a higher number */
};

/* The objects of a large table come in no order. Each stage fetches what the next needs so as to know what to fetch. */
static inline __attribute__((always_inline)) void prefetch_targets(const struct search *search, uint32_t next)
{
    const struct graph *graph = search->graph;
    const uint32_t *targets = graph->targets + next;
    __builtin_prefetch(&search->numbers[targets[3L * AHEAD]]);
    __builtin_prefetch(&graph->types[targets[3L * AHEAD]]);
    __builtin_prefetch(&graph->first_reference[targets[3L * AHEAD]]);
    __builtin_prefetch(&graph->targets[graph->first_reference[targets[2L * AHEAD]]]);
    uint32_t first = graph->first_reference[targets[AHEAD]];
    if (first == graph->first_reference[targets[AHEAD] + 1])
        return;
    __builtin_prefetch(&search->numbers[graph->targets[first]]);
    __builtin_prefetch(&graph->types[graph->targets[first]]);
    __builtin_prefetch(&graph->first_reference[graph->targets[first]]);
}

static void number_from(struct search *search, uint32_t root)
{
    const struct graph *graph = search->graph;
    struct place {
        uint32_t object, next;
    } place = {root, graph->first_reference[root]};
    SCOPED(memory_release) struct place *stack = NULL;
    size_t depth = 0;
    size_t capacity = 0;
    search->numbers[root] = search->count++;
    for (;;) {
        if (place.next == graph->first_reference[place.object + 1]) {
            if (!depth)
                return;
            place = stack[--depth];
            continue;
        }
        if (graph->first_reference[place.object + 1] - place.next > 3 * AHEAD)
            prefetch_targets(search, place.next);
        uint32_t target = graph->targets[place.next++];
        if (search->numbers[target] || graph->types[target] == NO_TYPE)
            continue;
        search->parents[search->count] = search->numbers[place.object];
        search->numbers[target] = search->count++;
        if (depth == capacity)
            stack = memory_resize(stack, capacity = larger(2 * capacity, 16), sizeof *stack);
        /* An object with nothing left is not come back to, so that a long list needs no deep stack. */
        if (place.next < graph->first_reference[place.object + 1])
            stack[depth++] = place;
        place = (struct place){target, graph->first_reference[target]};
    }
}

/* A reference from a lower number bears on the semidominator at once. The first pass counts the others, and the second
 * lists them. */
static void pass_references(struct search *search)
{
    const struct graph *graph = search->graph;
    for (uint32_t object = 0; object < graph->count; object++) {
        uint32_t from = search->numbers[object];
        for (uint32_t index = graph->first_reference[object]; from && index < graph->first_reference[object + 1];
             index++) {
            if (graph->first_reference[graph->count] - index > 2 * AHEAD) {
                __builtin_prefetch(&search->numbers[graph->targets[index + 2 * AHEAD]]);
                __builtin_prefetch(&search->semis[search->numbers[graph->targets[index + AHEAD]]]);
            }
            uint32_t to = search->numbers[graph->targets[index]];
            if (from < search->semis[to])
                search->semis[to] = from;
            else if (from > to && search->semis[to] && search->sources)
                search->sources[--search->first_source[to]] = from;
            else if (from > to && search->semis[to])
                search->first_source[to]++;
        }
    }
}

static void list_sources(struct search *search)
{
    search->semis = graph_array(search->count, sizeof(uint32_t));
    memcpy(search->semis, search->parents, search->count * sizeof(uint32_t));
    VECTOR_EACH(root, &search->graph->roots)
        if (root->counts)
            search->semis[search->numbers[root->object]] = 0;
    search->first_source = graph_array(search->count + 1, sizeof(uint32_t));
    pass_references(search);
    for (uint32_t number = 1; number <= search->count; number++)
        search->first_source[number] += search->first_source[number - 1];
    search->sources = memory_allocate(search->first_source[search->count] + 1L, sizeof(uint32_t));
    pass_references(search);
}

/* `least[n]` is the least semidominator on the way from n up to `ancestors[n]`, and each use halves that way. */
static void find_semidominators(struct search *search, uint32_t *ancestors, uint32_t *least)
{
    for (uint32_t number = search->count - 1; number; number--) {
        uint32_t semi = search->semis[number];
        for (uint32_t index = search->first_source[number]; index < search->first_source[number + 1]; index++) {
            for (uint32_t each = search->sources[index]; each > number; each = ancestors[each]) {
                uint32_t above = ancestors[each];
                if (above > number) {
                    least[each] = smaller(least[each], least[above]);
                    ancestors[each] = ancestors[above];
                }
                semi = smaller(semi, least[each]);
            }
        }
        least[number] = search->semis[number] = semi;
        ancestors[number] = search->parents[number];
    }
}

/* Climbing a step at a time would be quadratic for a list whose items are in a table too. So each object also has a
 * jump to a farther dominator, with lengths as in a skew binary number. */
static void find_nearest(struct search *search, uint32_t *jumps, uint32_t *depths)
{
    uint32_t *parents = search->parents;
    jumps[0] = depths[0] = 0;
    for (uint32_t number = 1; number < search->count; number++) {
        uint32_t semi = search->semis[number];
        uint32_t parent = parents[number];
        while (parent > semi)
            parent = jumps[parent] > semi ? jumps[parent] : parents[parent];
        parents[number] = parent;
        depths[number] = depths[parent] + 1;
        uint32_t jump = jumps[parent];
        jumps[number] = depths[parent] - depths[jump] == depths[jump] - depths[jumps[jump]] ? jumps[jump] : parent;
    }
}

void dominators_find(struct graph *graph, struct dominators *out)
{
    struct search search = {graph, 1, graph_array(graph->count + 1, sizeof(uint32_t)),
                            graph_array(graph->count + 1, sizeof(uint32_t))};
    VECTOR_EACH(root, &graph->roots)
        if (root->counts && !search.numbers[root->object])
            number_from(&search, root->object);
    list_sources(&search);
    graph_drop(&graph->first_reference);
    graph_drop(&graph->targets);

    *out = (struct dominators){search.count, graph_array(search.count, sizeof(uint32_t)), search.parents};
    for (uint32_t object = 0; object < graph->count; object++)
        out->objects[search.numbers[object]] = object;
    uint32_t *spare = graph_array(search.count, sizeof *spare);
    find_semidominators(&search, search.numbers, spare);
    find_nearest(&search, search.numbers, spare);
    free(spare);
    free(search.numbers);
    free(search.semis);
    free(search.first_source);
    free(search.sources);

    out->retained = graph_array(out->count, sizeof *out->retained);
    for (uint32_t number = out->count - 1; number; number--) {
        if (number > 4 * AHEAD)
            __builtin_prefetch(&graph->sizes[out->objects[number - 4 * AHEAD]]);
        out->retained[number] += graph_size(graph, out->objects[number]);
        out->retained[out->parents[number]] += out->retained[number];
    }
}

void dominators_free(struct dominators *dominators)
{
    free(dominators->objects);
    free(dominators->parents);
    free(dominators->retained);
    *dominators = (struct dominators){0};
}

/* An object counts unless one of its type is above it in the tree. */
void dominators_sum_by_type(const struct dominators *dominators, const struct graph *graph, size_t type_count,
                            uint64_t *out)
{
    SCOPED(memory_release) uint32_t *children = graph_array(dominators->count, sizeof *children);
    SCOPED(memory_release) uint32_t *siblings = graph_array(dominators->count, sizeof *siblings);
    SCOPED(memory_release) uint32_t *above = memory_allocate(type_count + 1, sizeof *above);
    for (uint32_t number = dominators->count - 1; number; number--) {
        siblings[number] = children[dominators->parents[number]];
        children[dominators->parents[number]] = number;
    }
    for (uint32_t number = children[0]; number;) {
        if (dominators->count - number > 4 * AHEAD)
            __builtin_prefetch(&graph->types[dominators->objects[number + 4 * AHEAD]]);
        uint32_t type = graph->types[dominators->objects[number]];
        if (!above[type]++)
            out[type] += dominators->retained[number];
        uint32_t next = children[number];
        for (; !next && number; number = dominators->parents[number]) {
            above[graph->types[dominators->objects[number]]]--;
            next = siblings[number];
        }
        number = next;
    }
}
