/* Holds chains and retained sizes against their definitions, on random graphs. */
#include "harness/unit.h"

#include "tools/heap/analysis.h"
#include "tools/heap/census.h"

enum { BASE = 1 << 20, STEP = 4096 + 8, MOST = 60, TYPES = 4, ROUNDS = 2000, LONG = 200000 };

static struct {
    uint32_t count, root_count;
    uint32_t roots[3];
    bool refers[MOST][MOST];
} model;

static uint32_t draw(uint32_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 33) % limit;
}

static uint64_t address_of(uint64_t object)
{
    return BASE + object * STEP;
}

static uint64_t size_of(uint32_t object)
{
    return 8 + 8 * (object % 64);
}

static struct error *open_model(struct managed_heap *heap)
{
    heap->runtime = "a model";
    for (int type = 0; type < TYPES; type++)
        heap_type_named(heap, (char[]){(char)('a' + type), 0}, false);
    return NULL;
}

static void list_objects(struct managed_heap *heap)
{
    for (uint32_t object = model.count; object--;)
        assert_true(heap_add_object(heap, address_of(object)));
    assert_false(heap_add_object(heap, address_of(0)));
}

static void list_roots(struct managed_heap *heap)
{
    for (uint32_t index = 0; index < model.root_count; index++)
        heap_add_root(heap, (struct heap_root){address_of(model.roots[index]) + index, index % 2,
                                               heap_label(heap, "a root"), .is_interior = index > 0});
}

static bool examine(struct managed_heap *heap, uint64_t address, struct heap_object *out)
{
    uint32_t object = (address - BASE) / STEP;
    *out = (struct heap_object){heap->types.items[object % TYPES], size_of(object)};
    for (uint32_t target = 0; target < model.count; target++)
        if (model.refers[object][target])
            heap_add_reference(heap, address_of(target), HEAP_ITEM);
    heap_add_reference(heap, address + 8, HEAP_ITEM);
    return true;
}

static void analyze(const struct heap_reader *reader, struct heap_analysis *out)
{
    struct snapshot *snapshot = memory_allocate(1, sizeof *snapshot);
    VECTOR_PUSH(&snapshot->arena, &snapshot->regions, (struct region){BASE, address_of(model.count)});
    assert_null(heap_analyze_snapshot(snapshot, reader, out));
}

/* A bit for each object that is reached, if `removed` is not there. */
static uint64_t reach(uint32_t removed)
{
    uint64_t reached = 0;
    for (uint32_t index = 0; index < model.root_count; index++)
        reached |= (uint64_t)(model.roots[index] != removed) << model.roots[index];
    for (uint64_t before = 0; before != reached;) {
        before = reached;
        for (uint32_t from = 0; from < model.count; from++)
            for (uint32_t to = 0; reached >> from & 1 && to < model.count; to++)
                reached |= (uint64_t)(model.refers[from][to] && to != removed) << to;
    }
    return reached;
}

static uint64_t bytes_of(uint64_t objects)
{
    uint64_t bytes = 0;
    for (; objects; objects &= objects - 1)
        bytes += size_of(__builtin_ctzll(objects));
    return bytes;
}

TEST(retained_is_what_would_be_freed)
{
    for (int round = 0; round < ROUNDS; round++) {
        memset(&model, 0, sizeof model);
        model.count = 1 + draw(MOST);
        for (uint32_t wanted = 1 + draw(3); model.root_count < wanted;)
            model.roots[model.root_count++] = draw(model.count);
        for (uint32_t left = model.count + draw(2 * model.count); left--;)
            model.refers[draw(model.count)][draw(model.count)] = true;
        SCOPED(heap_analysis_free) struct heap_analysis analysis;
        static const struct heap_reader reader = {NULL, open_model, list_objects, list_roots, examine};
        analyze(&reader, &analysis);
        uint64_t all = reach(MOST);
        uint64_t by_type[TYPES] = {0};
        assert_int_equal(analysis.dominators.count - 1, __builtin_popcountll(all));
        assert_int_equal(analysis.chains.items->total, bytes_of(all));
        for (uint32_t number = 1; number < analysis.dominators.count; number++) {
            uint32_t object = analysis.dominators.objects[number];
            uint64_t freed = all & ~reach(object);
            assert_int_equal(analysis.dominators.retained[number], bytes_of(freed));
            by_type[object % TYPES] |= freed;
        }
        const struct census *census = census_take(&analysis, &analysis.heap.arena);
        assert_int_equal(census->garbage.count, model.count - __builtin_popcountll(all));
        VECTOR_EACH(type, &census->types)
            assert_int_equal(type->retained, bytes_of(by_type[*type->name - 'a']));
    }
}

/* Object 0 has a list of the odd ones, and a table of the even ones, each of which is the value of a link. */
static bool examine_list(struct managed_heap *heap, uint64_t address, struct heap_object *out)
{
    uint32_t object = (address - BASE) / STEP;
    *out = (struct heap_object){heap->types.items[object ? 1 + object % 2 : 0], 8};
    if (!object || object % 2)
        heap_add_reference(heap, address_of(object ? object + 2 : 1), heap_label(heap, "next"));
    for (uint32_t target = 2; !object && target < model.count; target += 2)
        heap_add_reference(heap, address_of(target), HEAP_ITEM);
    if (object % 2)
        heap_add_reference(heap, address_of(object + 1), heap_label(heap, "value"));
    return true;
}

TEST(a_long_list_is_one_chain)
{
    memset(&model, 0, sizeof model);
    model.count = 2 * LONG + 1;
    model.root_count = 1;
    static const struct heap_reader reader = {NULL, open_model, list_objects, list_roots, examine_list};
    SCOPED(heap_analysis_free) struct heap_analysis analysis;
    analyze(&reader, &analysis);
    const struct census *census = census_take(&analysis, &analysis.heap.arena);
    const struct census_type *links = &census->types.items[1];
    assert_string_equal(links->holders.items->chain, ".next(.next)*");
    assert_int_equal(links->holders.items->amount.count, LONG);
    assert_int_equal(links->retained, 8 * LONG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(retained_is_what_would_be_freed),
                                       cmocka_unit_test(a_long_list_is_one_chain)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
