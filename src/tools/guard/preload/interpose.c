/* malloc() and its kin, as the program sees them. A block that is not sampled is the business of the allocator that the
 * program would have had, and costs a decrement on the way there and a comparison on the way back. */
#include "tools/guard/preload/interpose.h"

#include "base/memory.h"
#include "tools/guard/preload/gate.h"
#include "tools/guard/preload/loading.h"
#include "tools/guard/preload/pool.h"
#include "tools/guard/preload/start.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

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

struct allocator {
    void *(*malloc)(size_t size);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    void (*free)(void *block);
    size_t (*usable_size)(void *block);
};

/* The program's own, and where blocks go that are not sampled: at first the same. */
static struct allocator own, next;
static bool is_glibc, is_primed;
static bool has_foreign_blocks; /* so that a pointer from outside the pool may be a good one */
static THREAD_LOCAL int64_t countdown, countdown_after_loading;
static THREAD_LOCAL uint64_t random_state;
static THREAD_LOCAL bool is_loading;

/* The loader may allocate before the library has started. */
static void find_allocator(void)
{
    static bool has_looked;
    if (has_looked)
        return;
    has_looked = true;
    next = own = (struct allocator){NEXT(malloc),        NEXT(calloc), NEXT(realloc),
                                    NEXT(aligned_alloc), NEXT(free),   NEXT(malloc_usable_size)};
    is_glibc = !libc_is_musl() && (void *)own.malloc == dlsym(RTLD_NEXT, "__libc_malloc");
}

void interpose_start(void)
{
    find_allocator();
    /* Allocators other than glibc's have entries of their own, such as mallocx(), whose blocks free() must take. */
    has_foreign_blocks |= settings[GUARD_SAMPLE] != 1 || !is_glibc || !is_guarding;
    if (!is_guarding)
        settings[GUARD_SAMPLE] = UINT64_C(1) << 62;
    else if (gate_is_watched() || share_limit() != UINT64_MAX)
        interpose_take_care();
}

static size_t product_of(size_t count, size_t size)
{
    size_t product = 0;
    return __builtin_mul_overflow(count, size, &product) ? SIZE_MAX : product;
}

/* Takes note of a block that the pool did not supply. */
static void *foreign(void *block)
{
    if (block && settings[GUARD_SAMPLE] <= 1) {
        has_foreign_blocks = true;
        ledger_add(&ledger->unchecked, 1);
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

static void *careful_malloc(size_t size)
{
    return allocate_spare(size, 0, CALLER) ?: WITH_ROOM(size, own.malloc(size));
}

static void *careful_calloc(size_t count, size_t size)
{
    size_t total = product_of(count, size);
    return allocate_spare(total, 0, CALLER) ?: WITH_ROOM(total, own.calloc(count, size));
}

static void *careful_realloc(void *block, size_t size)
{
    return size ? WITH_ROOM(size, own.realloc(block, size)) : own.realloc(block, size);
}

static void *careful_aligned_alloc(size_t alignment, size_t size)
{
    return allocate_spare(size, alignment, CALLER) ?: WITH_ROOM(size, own.aligned_alloc(alignment, size));
}

void interpose_take_care(void)
{
    find_allocator();
    next.malloc = careful_malloc;
    next.calloc = careful_calloc;
    next.realloc = careful_realloc;
    next.aligned_alloc = careful_aligned_alloc;
}

static void prime(void)
{
    is_primed = true;
    if (!gate_forbids(NEED_FIRST_USE))
        own.free(own.malloc(1));
}

void interpose_prepare_for_filter(void)
{
    prime();
    pool_reserve();
    interpose_take_care();
}

void interpose_keep_heap(void)
{
    if (is_glibc)
        mallopt(M_TRIM_THRESHOLD, -1);
}

void interpose_expect_loader(void)
{
    if (!is_loading)
        countdown_after_loading = countdown;
    is_loading = true;
    countdown = 0;
}

/* The gaps are random, so that no rhythm in the program can hide a block, and each run looks at different ones. */
static int64_t draw_gap(void)
{
    random_state = random_state * 6364136223846793005 + 1442695040888963407;
    return (int64_t)(1 + (random_state >> 16) % (2 * settings[GUARD_SAMPLE] - 1));
}

static inline bool is_skipped(void)
{
    return __builtin_expect(--countdown > 0, true);
}

/* For a block that was not skipped. While a thread loads code, none is, so that the loader's work is seen. */
static bool is_sampled(struct caller caller)
{
    bool was_loading = is_loading;
    if (was_loading) {
        is_loading = loading_goes_on(caller.return_address);
        countdown = countdown_after_loading - 1;
    }
    if (!random_state) { /* a thread's first block is no likelier than any other */
        static uint64_t threads;
        uint64_t number = __atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED);
        random_state = stack_mix(settings[GUARD_SEED] + number, (uint64_t)&random_state) | 1;
        countdown = draw_gap() - 1;
    }
    bool is_due = countdown <= 0;
    if (is_due)
        countdown = draw_gap();
    if (is_loading) {
        countdown_after_loading = countdown;
        countdown = 0;
    }
    return is_due;
}

/* NULL leaves the block to the next allocator. */
__attribute__((noinline)) static void *allocate_checked(size_t size, size_t alignment, struct caller caller)
{
    find_allocator();
    if (!settings[GUARD_SAMPLE] || !is_sampled(caller))
        return NULL;
    if (!is_primed && is_glibc && gate_is_watched())
        prime();
    return pool_allocate(size, larger(alignment, LEAST_ALIGNMENT), caller);
}

static inline void *allocate(size_t size, struct caller caller)
{
    if (is_skipped())
        return next.malloc(size);
    return allocate_checked(size, 0, caller) ?: own.malloc ? foreign(careful_malloc(size)) : NULL;
}

static void *allocate_aligned(size_t alignment, size_t size, struct caller caller)
{
    if (alignment > SIZE_MAX / 2 + 1) {
        errno = EINVAL;
        return NULL;
    }
    while (alignment & (alignment - 1)) /* as glibc does, to the next power of two */
        alignment += alignment & -alignment;
    if (is_skipped())
        return next.aligned_alloc(alignment, size);
    return allocate_checked(size, alignment, caller) ?: foreign(careful_aligned_alloc(alignment, size));
}

/* Some code calls __libc_malloc(), or is bound to it by RTLD_DEEPBIND, and hands the block to free(). */
__attribute__((noinline)) static bool has_glibc_blocks(void)
{
    struct mallinfo2 state = mallinfo2();
    has_foreign_blocks |= state.uordblks + state.hblkhd > 0;
    return has_foreign_blocks;
}

static inline bool is_foreign(const void *block)
{
    return !slots_hold(block) && (has_foreign_blocks || (block && has_glibc_blocks()));
}

static inline void release(void *block, struct caller caller)
{
    if (is_foreign(block))
        next.free(block);
    else if (block)
        pool_free(block, caller);
}

/* A checked block always moves, so that a pointer to its old place is caught. */
static inline void *resize(void *block, size_t size, struct caller caller)
{
    if (!block)
        return allocate(size, caller);
    if (is_foreign(block))
        return next.realloc(block, size);
    size_t kept = smaller(pool_size_of(block), size);
    void *moved = size ? allocate(size, caller) : NULL;
    if (moved)
        memcpy(moved, block, kept);
    if (moved || !size)
        pool_free(block, caller);
    return moved;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved ones. */
EXPORTED void *malloc(size_t size)
{
    return allocate(size, CALLER);
}

EXPORTED void free(void *block)
{
    release(block, CALLER);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    if (is_skipped())
        return next.calloc(count, size);
    void *block = allocate_checked(product_of(count, size), 0, CALLER);
    return block ?: own.calloc ? foreign(careful_calloc(count, size)) : NULL;
}

EXPORTED void *realloc(void *block, size_t size)
{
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
    if (is_foreign(block))
        return next.usable_size(block);
    return block ? pool_size_of(block) : 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
