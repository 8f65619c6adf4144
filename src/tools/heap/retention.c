#include "tools/heap/retention.h"

/* What is too narrow to see is charged to what retains it. */
enum { SMALLEST_SHARE = 20000 };

static void fold_dominators(struct heap_analysis *analysis, struct chains *out)
{
    const struct dominators *dominators = &analysis->dominators;
    const struct chain *shortest = analysis->chains.items;
    SCOPED(memory_release) heap_label_t *shared = memory_allocate(analysis->chains.count, sizeof *shared);
    SCOPED(memory_release) uint32_t *chain_of = graph_array(dominators->count, sizeof *chain_of);
    for (uint32_t number = 1; number < dominators->count; number++) {
        uint32_t object = dominators->objects[number];
        uint32_t above = chain_of[dominators->parents[number]];
        if (above == NO_CHAIN) {
            const struct chain *chain = &shortest[analysis->chain_of[object]];
            if (chain->parent != chain->root && !shared[chain->root])
                shared[chain->root] =
                    heap_label(&analysis->heap, arena_format(&analysis->heap.arena, "%s, with other roots",
                                                             chain_root_words(&analysis->chains, chain)));
            above = chains_root(out, chain->parent == chain->root ? shortest[chain->root].label : shared[chain->root]);
        }
        chain_of[number] = chains_step(out, above, HEAP_NO_LABEL, analysis->graph.types[object]);
        chains_count(out, chain_of[number], &analysis->graph, object);
    }
    chains_finish(out);
}

void heap_retention_profile(struct heap_analysis *analysis, struct profile *out)
{
    const struct managed_heap *heap = &analysis->heap;
    SCOPED(chains_free) struct chains chains;
    chains_begin(&analysis->heap, &chains);
    fold_dominators(analysis, &chains);
    out->unit = "bytes";
    SCOPED(memory_release) struct path **paths = memory_allocate(chains.count, sizeof(void *));
    paths[NO_CHAIN] = &out->root;
    for (size_t index = 1; index < chains.count; index++) {
        const struct chain *chain = &chains.items[index];
        bool is_root = chain->type == NO_TYPE;
        bool is_narrow = chain->total < chains.items->total / SMALLEST_SHARE;
        const char *name = !is_root    ? heap->types.items[chain->type]->name
                           : is_narrow ? "small roots"
                                       : heap->labels.items[chain->label];
        paths[index] = paths[chain->parent];
        if (is_root || !is_narrow)
            paths[index] = profile_step(
                out, paths[index], routines_intern(&out->routines, is_root ? ROUTINE_LABEL : ROUTINE_USER, "", name));
        paths[index]->self += chain->bytes;
    }
    profile_finish(out);
}
