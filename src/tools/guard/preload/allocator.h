/* The allocator that the program would have had without the library. It gets the blocks that are not sampled. */
#pragma once

#include "tools/guard/preload/library.h"

#include <stddef.h>

struct allocator {
    void *(*malloc)(size_t size);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    void (*free)(void *block);
    size_t (*usable_size)(void *block);
};

/* The program's own, until allocator_enable_fallback(). */
extern HIDDEN struct allocator next_allocator;
/* Whether a pointer from outside the pool may be a good one. */
extern HIDDEN bool has_foreign_blocks;

/* The loader may allocate before allocator_start(), so this comes before any use. */
void allocator_find(void);
void allocator_start(void);

/* For a process with a limit or a filter. From now on the pool makes room when the allocator fails, and supplies the
 * blocks if the allocator may not grow. */
void allocator_enable_fallback(void);
/* Has the allocator make now the system calls that it makes only once, maps a reserve, and enables the fallback. */
void allocator_prepare_for_filter(void);
/* Has glibc's make those calls now, if a filter can come without notice. */
void allocator_prime_if_watched(void);
/* Keeps it from giving memory back, which it could not get again. */
void allocator_keep_heap(void);

/* For a block that was due to be looked at, but did not come from the pool. These always have the fallback. */
void *allocator_malloc(size_t size);
void *allocator_calloc(size_t count, size_t size);
void *allocator_aligned_alloc(size_t alignment, size_t size);

/* Some code calls __libc_malloc(), or is bound to it by RTLD_DEEPBIND, and hands the block to free(). This looks for
 * such blocks, and updates has_foreign_blocks. */
bool allocator_has_glibc_blocks(void);

/* SIZE_MAX if it overflows. */
static inline size_t product_of(size_t count, size_t size)
{
    size_t product = 0;
    return __builtin_mul_overflow(count, size, &product) ? SIZE_MAX : product;
}
