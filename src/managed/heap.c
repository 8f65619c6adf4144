#include "managed/heap.h"

#include "base/text.h"

enum { CACHE_PAGES = 4093, MOST_GAPS = 8, STEPS_FOR_A_PAGE = 8 * PAGE_BYTES / 4, FEWEST_STEPS = 1 << 16 };

void heap_begin(struct snapshot *snapshot, struct managed_heap *out)
{
    *out = (struct managed_heap){snapshot, {snapshot, CACHE_PAGES}, .budget = FEWEST_STEPS};
    VECTOR_EACH(region, &snapshot->regions)
        if (region->writable)
            out->budget += (region->end - region->start) / PAGE_BYTES * STEPS_FOR_A_PAGE;
    static const char *const first[] = {[HEAP_NO_LABEL] = "",
                                        [HEAP_ITEM] = "[]",
                                        [HEAP_KEY] = "[key]",
                                        [HEAP_UNNAMED_WORD] = "[unnamed word]",
                                        [HEAP_UNCONFIRMED] = "[unconfirmed]"};
    for (size_t index = 0; index < COUNT_OF(first); index++)
        heap_label(out, first[index]);
}

void heap_free(struct managed_heap *heap)
{
    page_cache_free(&heap->memory);
    arena_free(&heap->arena);
    *heap = (struct managed_heap){0};
}

heap_label_t heap_label(struct managed_heap *heap, const char *name)
{
    void **slot = table_slot(&heap->labels_by_name, &heap->arena, name, strlen(name));
    if (!*slot) {
        *slot = arena_copy(&heap->arena, &(heap_label_t){heap->labels.count}, sizeof(heap_label_t));
        VECTOR_PUSH(&heap->arena, &heap->labels, arena_string(&heap->arena, name));
    }
    return *(heap_label_t *)*slot;
}

const struct heap_type *heap_type_named(struct managed_heap *heap, const char *name, bool is_library)
{
    void **slot = table_slot(&heap->types_by_name, &heap->arena, name, strlen(name));
    if (!*slot) {
        struct heap_type type = {arena_string(&heap->arena, name), is_library, heap->types.count};
        *slot = arena_copy(&heap->arena, &type, sizeof type);
        VECTOR_PUSH(&heap->arena, &heap->types, *slot);
    }
    return *slot;
}

void heap_add_root(struct managed_heap *heap, struct heap_root root)
{
    if (root.address)
        VECTOR_PUSH(&heap->arena, &heap->roots, root);
}

void heap_add_gap(struct managed_heap *heap, const char *sentence)
{
    VECTOR_EACH(gap, &heap->gaps)
        if (string_equals(*gap, sentence))
            return;
    if (heap->gaps.count < MOST_GAPS)
        VECTOR_PUSH(&heap->arena, &heap->gaps, sentence);
}

bool heap_spend(struct managed_heap *heap, uint64_t steps)
{
    if (steps <= heap->budget) {
        heap->budget -= steps;
        return true;
    }
    heap_add_gap(heap, "the heap is damaged: its objects are larger than the process's memory");
    return false;
}
