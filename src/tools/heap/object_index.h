/* A set of objects' addresses, which numbers them in rising order. It has a bit for each word of the parts of memory
 * that have any, and so takes about a byte for an object. A zeroed one is empty. */
#pragma once

#include "base/table.h"

#include <stdbool.h>

#define NO_OBJECT UINT32_MAX

enum { CHUNK_BYTES = 64 << 10, CHUNK_GROUPS = CHUNK_BYTES / 8 / 64 };

struct chunk {
    uint64_t start;
    uint64_t first; /* the number of its first object */
    uint64_t bits[CHUNK_GROUPS];
    uint16_t before[CHUNK_GROUPS]; /* how many bits are set in the earlier groups */
    void *note;                    /* for the caller */
};

struct object_index {
    struct {
        VECTOR_OF(struct chunk *); /* by address, once it is finished */
    } chunks;
    struct table by_start;
    struct chunk *recent[1024];
    uint64_t count; /* once it is finished */
    struct arena arena;
};

/* The chunk that has the address; or NULL. */
struct chunk *object_index_chunk(struct object_index *index, uint64_t address);
struct chunk *object_index_add_chunk(struct object_index *index, uint64_t address);

static inline size_t chunk_group_of(uint64_t address)
{
    return address % CHUNK_BYTES / 8 / 64;
}

static inline uint64_t chunk_bit_of(uint64_t address)
{
    return UINT64_C(1) << address / 8 % 64;
}

/* The address that the lowest of `bits` stands for. */
static inline uint64_t chunk_address(const struct chunk *chunk, size_t group, uint64_t bits)
{
    return chunk->start + (group * 64 + __builtin_ctzll(bits)) * 8;
}

/* Numbers the objects. The rest need this first. */
void object_index_finish(struct object_index *index);
/* NO_OBJECT if none starts at the address. */
uint32_t object_index_find(struct object_index *index, uint64_t address);
/* The last that starts at or before the address; or NO_OBJECT. */
uint32_t object_index_find_before(const struct object_index *index, uint64_t address);
uint64_t object_index_address(const struct object_index *index, uint32_t object);
