#include "tools/heap/census.h"

#include "base/order.h"
#include "tools/heap/analysis.h"

#include <stdlib.h>

enum { MOST_HOLDERS = 8, MOST_ROOTS = 3, SMALLEST_ROOT_SHARE = 50, MANY = 8 };

static int compare_signed(int64_t first, int64_t second)
{
    return (first > second) - (first < second);
}

static int compare_types(const void *left, const void *right, void *context)
{
    const struct census_type *first = left;
    const struct census_type *second = right;
    enum census_order order = *(const enum census_order *)context;
    return (order == BY_RETAINED_SIZE ? compare_signed(second->retained, first->retained) : 0)
               ?: (order == BY_COUNT ? compare_signed(second->reachable.count, first->reachable.count) : 0)
               ?: compare_signed(second->reachable.bytes, first->reachable.bytes)
               ?: compare_signed(second->garbage.bytes, first->garbage.bytes)
                   ?: strcmp(first->name, second->name);
}

void census_sort(struct census *census, enum census_order order)
{
    if (census->types.count)
        qsort_r(census->types.items, census->types.count, sizeof *census->types.items, compare_types, &order);
}

static struct census_holder holder_of(const struct chains *chains, const struct chain *chain, struct arena *arena)
{
    return (struct census_holder){arena_string(arena, chain_root_words(chains, chain)),
                                  chain_expression(chains, chain, arena),
                                  {(int64_t)chain->count, (int64_t)chain->bytes}};
}

static int compare_chains(const void *left, const void *right)
{
    const struct chain *first = *(const struct chain *const *)left;
    const struct chain *second = *(const struct chain *const *)right;
    return compare_numbers(second->type == NO_TYPE ? second->total : second->bytes,
                           first->type == NO_TYPE ? first->total : first->bytes)
               ?: (first > second) - (first < second);
}

/* What makes a root large: on the way down its heaviest chains, the first of the program's own types of which there are
 * several; or failing that, where objects first become many. */
static const struct chain *find_bulk(const struct chains *chains, const struct chain *root)
{
    const struct chain *many = NULL;
    for (const struct chain *chain = root;;) {
        const struct chain *heaviest = NULL;
        for (const struct chain *each = chain + 1; each < chains->items + chains->count; each++)
            if (&chains->items[each->parent] == chain && (!heaviest || each->total > heaviest->total))
                heaviest = each;
        if (!heaviest || (chain != root && heaviest->total < root->total / 4))
            return many ?: chain;
        chain = heaviest;
        if (chain->count > 1 && !chains->heap->types.items[chain->type]->is_library)
            return chain;
        if (chain->count >= MANY && (!many || chain->count >= many->count * MANY))
            many = chain;
    }
}

static void add_root(const struct chains *chains, const struct chain *root, struct arena *arena, struct census *out)
{
    if (out->roots.count == MOST_ROOTS || root->total < chains->items->total / SMALLEST_ROOT_SHARE)
        return;
    const struct chain *bulk = find_bulk(chains, root);
    VECTOR_PUSH(arena, &out->roots,
                (struct census_root){(int64_t)root->total,
                                     arena_string(arena, chains->heap->types.items[bulk->type]->name),
                                     holder_of(chains, bulk, arena)});
}

static void add_amount(struct census_amount *sum, struct census_amount amount, int64_t sign)
{
    sum->count += sign * amount.count;
    sum->bytes += sign * amount.bytes;
}

/* A chain gains a part such as (.next)* as what it leads through grows, and is still the same one. */
static const char *identity_of(const struct census_holder *holder, struct arena *arena)
{
    SCOPED(text_free) struct text text = {0};
    text_format(&text, "%s\n", holder->root);
    for (const char *next = holder->chain; *next; next++) {
        const char *end = *next == '(' ? strstr(next, ")*") : NULL;
        if (end)
            next = end + 1;
        else
            text_append(&text, next, 1);
    }
    return arena_string(arena, text.bytes);
}

static int compare_holders(const void *first, const void *second)
{
    return compare_signed(((const struct census_holder *)second)->amount.bytes,
                          ((const struct census_holder *)first)->amount.bytes);
}

static void keep_largest_holders(struct census_type *type, struct arena *arena)
{
    if (!type->holders.count)
        return;
    qsort(type->holders.items, type->holders.count, sizeof *type->holders.items, compare_holders);
    typeof(type->holders) all = type->holders;
    type->holders = (typeof(all)){0};
    for (const struct census_holder *each = all.items; each < all.items + smaller(all.count, MOST_HOLDERS); each++)
        VECTOR_PUSH(
            arena, &type->holders,
            (struct census_holder){arena_string(arena, each->root), arena_string(arena, each->chain), each->amount});
}

/* Chains that differ only in links that are not shown, as through the nodes of a map, make one holder. */
static void add_holders(const struct chains *chains, struct census_type *types, struct arena *arena, struct census *out)
{
    SCOPED(memory_release) const struct chain **ranked = memory_allocate(chains->count, sizeof(void *));
    SCOPED(arena_free) struct arena brief = {0};
    struct table places = {0};
    for (size_t index = 1; index < chains->count; index++)
        ranked[index - 1] = &chains->items[index];
    qsort(ranked, chains->count - 1, sizeof(void *), compare_chains);
    for (const struct chain **chain = ranked; *chain; chain++) {
        if ((*chain)->type == NO_TYPE) {
            add_root(chains, *chain, arena, out);
            continue;
        }
        struct census_type *type = &types[(*chain)->type];
        struct census_holder holder = holder_of(chains, *chain, &brief);
        const char *key = arena_format(&brief, "%u %s", (*chain)->type, identity_of(&holder, &brief));
        const size_t *place = table_get(&places, key);
        if (place) {
            add_amount(&type->holders.items[*place].amount, holder.amount, 1);
            continue;
        }
        table_put(&places, &brief, key, arena_copy(&brief, &type->holders.count, sizeof type->holders.count));
        VECTOR_PUSH(&brief, &type->holders, holder);
    }
    for (size_t number = 0; number < chains->heap->types.count; number++)
        keep_largest_holders(&types[number], arena);
}

static void add_sentences(struct strings *out, const struct strings *sentences, struct arena *arena)
{
    VECTOR_EACH(sentence, sentences) {
        bool is_new = true;
        VECTOR_EACH(known, out)
            is_new &= !string_equals(*known, *sentence);
        if (is_new)
            VECTOR_PUSH(arena, out, arena_string(arena, *sentence));
    }
}

struct census *census_take(const struct heap_analysis *analysis, struct arena *arena)
{
    const struct managed_heap *heap = &analysis->heap;
    const struct graph *graph = &analysis->graph;
    struct census *census = ARENA_NEW(arena, struct census);
    *census = (struct census){analysis->snapshot->id, arena_string(arena, heap->runtime)};
    add_sentences(&census->gaps, &heap->gaps, arena);
    add_sentences(&census->notes, &heap->notes, arena);

    SCOPED(memory_release) struct census_type *types = memory_allocate(heap->types.count + 1, sizeof *types);
    SCOPED(memory_release) uint64_t *retained = memory_allocate(heap->types.count + 1, sizeof *retained);
    for (uint32_t object = 0; object < graph->count; object++) {
        if (graph->types[object] == NO_TYPE)
            continue;
        struct census_type *type = &types[graph->types[object]];
        add_amount(analysis->chain_of[object] == NO_CHAIN ? &type->garbage : &type->reachable,
                   (struct census_amount){1, (int64_t)graph_size(graph, object)}, 1);
    }
    dominators_sum_by_type(&analysis->dominators, graph, heap->types.count, retained);
    add_holders(&analysis->chains, types, arena, census);
    for (size_t number = 0; number < heap->types.count; number++) {
        struct census_type *type = &types[number];
        if (!type->reachable.count && !type->garbage.count)
            continue;
        type->name = arena_string(arena, heap->types.items[number]->name);
        type->retained = (int64_t)retained[number];
        add_amount(&census->reachable, type->reachable, 1);
        add_amount(&census->garbage, type->garbage, 1);
        VECTOR_PUSH(arena, &census->types, *type);
    }
    census_sort(census, BY_OWN_SIZE);
    return census;
}

/* A holder that is not listed had no more than the unlisted had together, and no more bytes than any that is listed. */
static struct census_holder subtract_holder(struct census_holder holder, const struct census_type *before)
{
    struct census_amount most = before->reachable;
    int64_t least_listed = INT64_MAX;
    SCOPED(arena_free) struct arena brief = {0};
    const char *identity = identity_of(&holder, &brief);
    VECTOR_EACH(earlier, &before->holders) {
        if (string_equals(identity, identity_of(earlier, &brief))) {
            add_amount(&holder.amount, earlier->amount, -1);
            return holder;
        }
        add_amount(&most, earlier->amount, -1);
        least_listed = earlier->amount.bytes;
    }
    most.bytes = most.bytes < least_listed ? most.bytes : least_listed;
    holder.is_at_least = most.count > 0;
    add_amount(&holder.amount, most, -1);
    holder.amount.count = holder.amount.count < 0 ? 0 : holder.amount.count;
    return holder;
}

static void add_change(const struct census_type *after, const struct census_type *before, struct arena *arena,
                       struct census *out)
{
    struct census_type change = {after->name ?: before->name, after->reachable, after->garbage,
                                 after->retained - before->retained};
    add_amount(&change.reachable, before->reachable, -1);
    add_amount(&change.garbage, before->garbage, -1);
    if (!change.reachable.count && !change.reachable.bytes)
        return;
    for (size_t index = 0; index < smaller(after->holders.count, MOST_HOLDERS); index++) {
        struct census_holder holder = subtract_holder(after->holders.items[index], before);
        if (holder.amount.bytes > 0)
            VECTOR_PUSH(arena, &change.holders, holder);
    }
    if (change.holders.count)
        qsort(change.holders.items, change.holders.count, sizeof *change.holders.items, compare_holders);
    VECTOR_PUSH(arena, &out->types, change);
}

struct census *census_subtract(const struct census *after, const struct census *before, struct arena *arena)
{
    struct census *growth = ARENA_NEW(arena, struct census);
    *growth = (struct census){after->process, after->runtime, true,
                              before->time,   after->time,    after->problem ?: before->problem};
    if (growth->problem)
        return growth;
    add_sentences(&growth->gaps, &after->gaps, arena);
    add_sentences(&growth->gaps, &before->gaps, arena);
    add_sentences(&growth->notes, &after->notes, arena);
    growth->reachable = after->reachable;
    growth->garbage = after->garbage;
    add_amount(&growth->reachable, before->reachable, -1);
    add_amount(&growth->garbage, before->garbage, -1);

    static const struct census_type none;
    SCOPED(arena_free) struct arena brief = {0};
    struct table earlier = {0};
    VECTOR_EACH(type, &before->types)
        table_put(&earlier, &brief, type->name, type);
    VECTOR_EACH(type, &after->types) {
        add_change(type, table_get(&earlier, type->name) ?: &none, arena, growth);
        table_put(&earlier, &brief, type->name, &none);
    }
    VECTOR_EACH(type, &before->types)
        if (table_get(&earlier, type->name) != &none)
            add_change(&none, type, arena, growth);
    census_sort(growth, BY_OWN_SIZE);
    return growth;
}
