/* malloc() and its kin, as the program sees them. A block that is not sampled goes to the allocator that the
 * program would have had, and costs a decrement on the way there and a comparison on the way back. All else
 * is kept out of line, so that those paths need no stack frame. */
#include "base/memory.h"
#include "tools/guard/preload/allocator.h"
#include "tools/guard/preload/loading.h"
#include "tools/guard/preload/pool.h"
#include "tools/guard/preload/sampling.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

/* NULL leaves the block to the next allocator. */
__attribute__((noinline)) static void *allocate_checked(size_t size, size_t alignment, struct caller caller)
{
    allocator_find();
    if (!settings[GUARD_SAMPLE] || !sampling_takes(sampling_is_loading() && loading_goes_on(caller.return_address)))
        return NULL;
    allocator_prime_if_watched();
    return pool_allocate(size, larger(alignment, LEAST_ALIGNMENT), caller);
}

static inline void *allocate(size_t size, struct caller caller)
{
    if (sampling_skips())
        return next_allocator.malloc(size);
    return allocate_checked(size, 0, caller) ?: allocator_malloc(size);
}

/* The rest of allocate(), for a block that was not skipped. */
__attribute__((noinline)) static void *allocate_due(size_t size, struct caller caller)
{
    return allocate_checked(size, 0, caller) ?: allocator_malloc(size);
}

__attribute__((noinline)) static void *allocate_zeroed_due(size_t count, size_t size, struct caller caller)
{
    return allocate_checked(product_of(count, size), 0, caller) ?: allocator_calloc(count, size);
}

static void *allocate_aligned(size_t alignment, size_t size, struct caller caller)
{
    if (alignment > SIZE_MAX / 2 + 1) {
        errno = EINVAL;
        return NULL;
    }
    while (alignment & (alignment - 1)) /* as glibc does, to the next power of two */
        alignment += alignment & -alignment;
    if (sampling_skips())
        return next_allocator.aligned_alloc(alignment, size);
    return allocate_checked(size, alignment, caller) ?: allocator_aligned_alloc(alignment, size);
}

/* True of nearly all blocks that were not sampled. is_foreign() judges the rest. */
static inline bool is_plainly_foreign(const void *block)
{
    return __builtin_expect(!slots_may_hold(block) && has_foreign_blocks, true);
}

static bool is_foreign(const void *block)
{
    return !slots_hold(block) && (has_foreign_blocks || (block && allocator_has_glibc_blocks()));
}

__attribute__((noinline)) static void release(void *block, struct caller caller)
{
    if (is_foreign(block))
        next_allocator.free(block);
    else if (block)
        pool_free(block, caller);
}

/* A checked block always moves, so that a pointer to its old place is caught. */
__attribute__((noinline)) static void *resize(void *block, size_t size, struct caller caller)
{
    if (!block)
        return allocate(size, caller);
    if (is_foreign(block))
        return next_allocator.realloc(block, size);
    size_t kept = smaller(pool_size_of(block), size);
    void *moved = size ? allocate(size, caller) : NULL;
    if (moved)
        memcpy(moved, block, kept);
    if (moved || !size)
        pool_free(block, caller);
    return moved;
}

__attribute__((noinline)) static size_t size_of(void *block)
{
    if (is_foreign(block))
        return next_allocator.usable_size(block);
    return block ? pool_size_of(block) : 0;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved ones. */
EXPORTED void *malloc(size_t size)
{
    return sampling_skips() ? next_allocator.malloc(size) : allocate_due(size, CALLER);
}

EXPORTED void free(void *block)
{
    if (is_plainly_foreign(block))
        next_allocator.free(block);
    else
        release(block, CALLER);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    if (sampling_skips())
        return next_allocator.calloc(count, size);
    return allocate_zeroed_due(count, size, CALLER);
}

EXPORTED void *realloc(void *block, size_t size)
{
    if (block && is_plainly_foreign(block))
        return next_allocator.realloc(block, size);
    return resize(block, size, CALLER);
}

EXPORTED void *reallocarray(void *block, size_t count, size_t size)
{
    return resize(block, product_of(count, size), CALLER);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return allocate_aligned(alignment, size, CALLER);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return allocate_aligned(alignment, size, CALLER);
}

EXPORTED int posix_memalign(void **out, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || alignment & (alignment - 1))
        return EINVAL;
    void *block = allocate_aligned(alignment, size, CALLER);
    if (block)
        *out = block;
    return block ? 0 : ENOMEM;
}

EXPORTED void *valloc(size_t size)
{
    return allocate_aligned(PAGE_BYTES, size, CALLER);
}

EXPORTED void *pvalloc(size_t size)
{
    return allocate_aligned(PAGE_BYTES, larger(size, align_up(size, PAGE_BYTES)), CALLER);
}

EXPORTED size_t malloc_usable_size(void *block)
{
    return is_plainly_foreign(block) ? next_allocator.usable_size(block) : size_of(block);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
