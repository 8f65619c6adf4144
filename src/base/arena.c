#include "base/arena.h"

#include "base/text.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_SIZE = 32 * 1024 };

/* AddressSanitizer is told where each allocation ends, and a gap follows it. */
#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if __has_feature(address_sanitizer) || defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
enum { GAP = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(bytes, size) (void)0
#define ASAN_UNPOISON_MEMORY_REGION(bytes, size) (void)0
enum { GAP = 0 };
#endif

struct arena_block {
    struct arena_block *older;
    size_t used;
    size_t size;
    alignas(max_align_t) char bytes[];
};

/* A large request gets a block of its own behind the newest, whose free space stays in use. */
static struct arena_block *add_block(struct arena *arena, size_t needed)
{
    bool large = needed > BLOCK_SIZE / 4;
    size_t size = large ? needed : BLOCK_SIZE;
    struct arena_block *block = memory_allocate(1, sizeof *block + size);
    struct arena_block **link = large && arena->newest ? &arena->newest->older : &arena->newest;
    block->size = size;
    block->older = *link;
    *link = block;
    ASAN_POISON_MEMORY_REGION(block->bytes, size);
    return block;
}

void *arena_allocate(struct arena *arena, size_t count, size_t size)
{
    size_t needed = 0;
    if (__builtin_mul_overflow(count, size, &needed) || needed > SIZE_MAX / 2)
        memory_exhausted();
    needed = align_up(needed + GAP, alignof(max_align_t));

    struct arena_block *block = arena->newest;
    if (!block || block->size - block->used < needed)
        block = add_block(arena, needed);
    void *bytes = block->bytes + block->used;
    block->used += needed;
    ASAN_UNPOISON_MEMORY_REGION(bytes, count * size);
    return bytes;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t length)
{
    void *copy = arena_allocate(arena, length + 1, 1);
    if (length)
        memcpy(copy, bytes, length);
    return copy;
}

char *arena_string(struct arena *arena, const char *string)
{
    return arena_copy(arena, string, strlen(string));
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    SCOPED(text_free) struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&text, format, arguments);
    va_end(arguments);
    return arena_copy(arena, text.bytes, text.length);
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size)
{
    if (items && count < *capacity)
        return items;
    *capacity = larger(2 * count, 4);
    void *grown = arena_allocate(arena, *capacity, size);
    if (items)
        memcpy(grown, items, count * size);
    return grown;
}

void arena_free(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *block = arena->newest;
        arena->newest = block->older;
        free(block);
    }
}
