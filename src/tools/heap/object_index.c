#include "tools/heap/object_index.h"

#include "base/order.h"

#include <stdlib.h>

struct chunk *object_index_chunk(struct object_index *index, uint64_t address)
{
    uint64_t start = address - address % CHUNK_BYTES;
    struct chunk **recent = &index->recent[start / CHUNK_BYTES % COUNT_OF(index->recent)];
    if (*recent && (*recent)->start == start)
        return *recent;
    struct chunk *chunk = table_find(&index->by_start, &start, sizeof start);
    return chunk ? *recent = chunk : NULL;
}

struct chunk *object_index_add_chunk(struct object_index *index, uint64_t address)
{
    struct chunk *chunk = ARENA_NEW(&index->arena, struct chunk);
    chunk->start = address - address % CHUNK_BYTES;
    *table_slot(&index->by_start, &index->arena, &chunk->start, sizeof chunk->start) = chunk;
    VECTOR_PUSH(&index->arena, &index->chunks, chunk);
    return chunk;
}

static int compare_chunks(const void *first, const void *second)
{
    return compare_numbers((*(struct chunk *const *)first)->start, (*(struct chunk *const *)second)->start);
}

void object_index_finish(struct object_index *index)
{
    if (index->chunks.count)
        qsort(index->chunks.items, index->chunks.count, sizeof(void *), compare_chunks);
    VECTOR_EACH(each, &index->chunks) {
        struct chunk *chunk = *each;
        chunk->first = index->count;
        for (size_t group = 0; group < CHUNK_GROUPS; group++) {
            chunk->before[group] = index->count - chunk->first;
            index->count += __builtin_popcountll(chunk->bits[group]);
        }
    }
}

static uint32_t count_before(const struct chunk *chunk, uint64_t address)
{
    size_t group = chunk_group_of(address);
    return chunk->first + chunk->before[group] + __builtin_popcountll(chunk->bits[group] & (chunk_bit_of(address) - 1));
}

uint32_t object_index_find(struct object_index *index, uint64_t address)
{
    const struct chunk *chunk = address % 8 ? NULL : object_index_chunk(index, address);
    return chunk && chunk->bits[chunk_group_of(address)] & chunk_bit_of(address) ? count_before(chunk, address)
                                                                                 : NO_OBJECT;
}

/* The last chunk whose start, or whose first number, is at most `limit`. */
static const struct chunk *last_chunk(const struct object_index *index, bool by_number, uint64_t limit)
{
    size_t low = 0;
    for (size_t high = index->chunks.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct chunk *chunk = index->chunks.items[middle];
        if ((by_number ? chunk->first : chunk->start) <= limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? index->chunks.items[low - 1] : NULL;
}

uint32_t object_index_find_before(const struct object_index *index, uint64_t address)
{
    const struct chunk *chunk = last_chunk(index, false, address);
    if (!chunk)
        return NO_OBJECT;
    address = smaller(address, chunk->start + CHUNK_BYTES - 1);
    return count_before(chunk, address) - !(chunk->bits[chunk_group_of(address)] & chunk_bit_of(address));
}

uint64_t object_index_address(const struct object_index *index, uint32_t object)
{
    const struct chunk *chunk = last_chunk(index, true, object);
    size_t group = CHUNK_GROUPS - 1;
    while (chunk->first + chunk->before[group] > object)
        group--;
    uint64_t bits = chunk->bits[group];
    for (uint64_t number = chunk->first + chunk->before[group]; number < object; number++)
        bits &= bits - 1;
    return chunk_address(chunk, group, bits);
}
