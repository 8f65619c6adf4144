#include "tools/guard/preload/allocator.h"

#include "base/memory.h"
#include "tools/guard/preload/next_function.h"
#include "tools/guard/preload/pool.h"
#include "tools/guard/preload/syscall_gate.h"

#include <malloc.h>
#include <stdlib.h>

#pragma weak mallinfo2
#pragma weak mallopt

DECLARE_NEXT(malloc);
DECLARE_NEXT(calloc);
DECLARE_NEXT(realloc);
DECLARE_NEXT(aligned_alloc);
DECLARE_NEXT(free);
DECLARE_NEXT(memalign);
DECLARE_NEXT(posix_memalign);
DECLARE_NEXT(malloc_usable_size);

struct allocator next_allocator;
bool has_foreign_blocks;
static struct allocator own; /* the program's */
static bool is_glibc, is_primed;

void allocator_find(void)
{
    static bool has_looked;
    if (has_looked)
        return;
    has_looked = true;
    next_allocator = own = (struct allocator){NEXT(malloc),        NEXT(calloc), NEXT(realloc),
                                              NEXT(aligned_alloc), NEXT(free),   NEXT(malloc_usable_size)};
    is_glibc = !libc_is_musl() && (void *)own.malloc == dlsym(RTLD_NEXT, "__libc_malloc");
}

void allocator_start(void)
{
    allocator_find();
    /* Allocators other than glibc's have entries of their own, such as mallocx(), whose blocks free() must take. */
    has_foreign_blocks |= settings[GUARD_SAMPLE] != 1 || !is_glibc || !is_guarding;
    if (is_guarding && (gate_is_watched() || budget_limit() != UINT64_MAX))
        allocator_enable_fallback();
}

static void *foreign(void *block)
{
    if (block && settings[GUARD_SAMPLE] <= 1) {
        has_foreign_blocks = true;
        counter_add(&counters->unchecked, 1);
    }
    return block;
}

/* The blocks that were sampled never reached the program's own allocator, so it has less in hand than it would have
 * had. Where a filter forbids it to grow, the pool is therefore tried first for every block. */
static void *allocate_spare(size_t size, size_t alignment, struct caller caller)
{
    if (settings[GUARD_SAMPLE] <= 1 || !gate_forbids(NEED_ALLOCATOR))
        return NULL;
    return pool_allocate(size, larger(alignment, LEAST_ALIGNMENT), caller);
}

#define WITH_ROOM(size, call) ((call) ?: pool_make_room(size) ? (call) : NULL)

static void *fallback_malloc(size_t size)
{
    return allocate_spare(size, 0, CALLER) ?: WITH_ROOM(size, own.malloc(size));
}

static void *fallback_calloc(size_t count, size_t size)
{
    size_t total = product_of(count, size);
    return allocate_spare(total, 0, CALLER) ?: WITH_ROOM(total, own.calloc(count, size));
}

static void *fallback_realloc(void *block, size_t size)
{
    return size ? WITH_ROOM(size, own.realloc(block, size)) : own.realloc(block, size);
}

static void *fallback_aligned_alloc(size_t alignment, size_t size)
{
    return allocate_spare(size, alignment, CALLER) ?: WITH_ROOM(size, own.aligned_alloc(alignment, size));
}

void allocator_enable_fallback(void)
{
    allocator_find();
    next_allocator.malloc = fallback_malloc;
    next_allocator.calloc = fallback_calloc;
    next_allocator.realloc = fallback_realloc;
    next_allocator.aligned_alloc = fallback_aligned_alloc;
}

static void prime(void)
{
    is_primed = true;
    if (!gate_forbids(NEED_FIRST_USE))
        own.free(own.malloc(1));
}

void allocator_prepare_for_filter(void)
{
    prime();
    pool_reserve();
    allocator_enable_fallback();
}

void allocator_keep_heap(void)
{
    if (is_glibc)
        mallopt(M_TRIM_THRESHOLD, -1);
}

void allocator_prime_if_watched(void)
{
    if (!is_primed && is_glibc && gate_is_watched())
        prime();
}

bool allocator_has_glibc_blocks(void)
{
    struct mallinfo2 state = mallinfo2();
    has_foreign_blocks |= state.uordblks + state.hblkhd > 0;
    return has_foreign_blocks;
}

void *allocator_malloc(size_t size)
{
    return own.malloc ? foreign(fallback_malloc(size)) : NULL;
}

void *allocator_calloc(size_t count, size_t size)
{
    return own.calloc ? foreign(fallback_calloc(count, size)) : NULL;
}

void *allocator_aligned_alloc(size_t alignment, size_t size)
{
    return foreign(fallback_aligned_alloc(alignment, size));
}
