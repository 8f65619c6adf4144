/* Python's allocator cuts blocks of one size from each pool. The list of its pools has no symbol, but they are aligned,
 * and their heads are unmistakable. */
#include "managed/python/heap_pools.h"

enum { POOL_BYTES = 16 << 10, SIZE_STEP = 16, SIZES = 32, LARGEST_COUNT = 1 << 16 };

/* A mapping that is larger than this has only been reserved. */
#define LARGEST_REGION (UINT64_C(64) << 30)

struct pool_head {
    uint64_t used, first_free, next, previous;
    uint32_t arena, size_number;
    uint32_t first_untouched, last_block; /* as offsets */
};

/* A free block starts with an address or with 0, and so does an array of references. An untracked container starts with
 * links that are 0. */
static void list_block(struct python_heap *python, uint64_t block, uint64_t size)
{
    uint64_t header = size > PYTHON_LINKS_BEFORE && !python_heap_word(python, block) ? PYTHON_LINKS_BEFORE : 0;
    if (python_heap_word(python, block + header) >= LARGEST_COUNT)
        return;
    const struct python_type *type = python_type_of(python, block + header);
    if (!type || type->header_size != header)
        return;
    uint64_t least = header + (type->kind == PYTHON_STR ? python->memory.layout->ascii_data : type->basic_size);
    bool is_fixed = type->kind != PYTHON_STR && !type->item_size;
    bool is_untracked = !header || python_heap_word(python, block + sizeof block) <= PYTHON_LINK_FLAGS;
    if (is_untracked && (is_fixed ? align_up(least, SIZE_STEP) == size : least <= size))
        heap_add_object(python->heap, block + header);
}

static void list_pool(struct python_heap *python, uint64_t pool)
{
    struct pool_head head;
    page_cache_read(&python->heap->memory, pool, &head, sizeof head);
    uint64_t size = (head.size_number + 1L) * SIZE_STEP;
    if (!(uint32_t)head.used || head.size_number >= SIZES || head.last_block != POOL_BYTES - size ||
        head.first_untouched <= sizeof head || head.first_untouched > POOL_BYTES ||
        (head.first_untouched - sizeof head) % size)
        return;
    for (uint64_t offset = sizeof head; offset < head.first_untouched; offset += size)
        list_block(python, pool + offset, size);
}

/* No core has memory that was never touched, and that is no gap. */
void python_list_pools(struct python_heap *python)
{
    struct managed_heap *heap = python->heap;
    bool lacks_memory = heap->memory.lacks_memory;
    VECTOR_EACH(region, &heap->snapshot->regions)
        if (region->writable && !region->is_file && region->end - region->start <= LARGEST_REGION)
            for (uint64_t pool = align_up(region->start, POOL_BYTES);
                 pool >= region->start && pool < region->end && region->end - pool >= POOL_BYTES; pool += POOL_BYTES)
                list_pool(python, pool);
    heap->memory.lacks_memory = lacks_memory;
}
