/* malloc() and its kin, as the program sees them. A block that is not sampled is the business of the allocator that the
 * program would have had, and costs a decrement on the way there and a comparison on the way back. */
#include "base/memory.h"
#include "diagnose/preload/pool.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct {
    void *(*malloc)(size_t size);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    void (*free)(void *block);
    size_t (*usable_size)(void *block);
} next;

static bool has_started;
static uint64_t sample = 1;
static bool has_foreign_blocks; /* so that a pointer from outside the pool may be a good one */
static struct guard_ledger private_ledger, *ledger = &private_ledger;
static THREAD_LOCAL int64_t countdown;
static THREAD_LOCAL uint64_t random_state;

static void map_ledger(const char *path)
{
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return;
    void *shared = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (shared != MAP_FAILED)
        ledger = shared;
    close(file);
}

/* Other libraries' constructors allocate before ours runs. There is still only one thread: making another allocates.
 * Until the end of this, all that is allocated comes from the pool. */
__attribute__((constructor)) static void start(void)
{
    if (has_started)
        return;
    has_started = true;
    int saved = errno;
    char *settings = getenv(GUARD_SETTINGS_VARIABLE);
    uint64_t wanted = settings ? strtoull(settings, &settings, 10) : 1;
    bool guards_underruns = settings && *settings && strtoull(settings + 1, &settings, 10);
    if (settings && *settings)
        map_ledger(settings + 1);
    pool_start(ledger, guards_underruns);

    next.malloc = dlsym(RTLD_NEXT, "malloc");
    next.calloc = dlsym(RTLD_NEXT, "calloc");
    next.realloc = dlsym(RTLD_NEXT, "realloc");
    next.aligned_alloc = dlsym(RTLD_NEXT, "aligned_alloc");
    next.free = dlsym(RTLD_NEXT, "free");
    next.usable_size = dlsym(RTLD_NEXT, "malloc_usable_size");
    /* Allocators other than glibc's have entries of their own, such as mallocx(), whose blocks free() must take. */
    has_foreign_blocks |= wanted > 1 || (void *)next.malloc != dlsym(RTLD_NEXT, "__libc_malloc");
    sample = larger(wanted, 1);
    errno = saved;
}

__attribute__((destructor)) static void finish(void)
{
    pool_check();
}

/* The gaps are random, so that no rhythm in the program can hide a block, and each run looks at different ones. */
static int64_t draw_gap(void)
{
    random_state = random_state * 6364136223846793005 + 1442695040888963407;
    return (int64_t)(1 + (random_state >> 16) % (2 * sample - 1));
}

static inline bool is_skipped(void)
{
    return __builtin_expect(--countdown > 0, true);
}

/* For a block that was not skipped. NULL leaves it to the next allocator. */
__attribute__((noinline)) static void *allocate_checked(size_t size, size_t alignment, struct caller caller)
{
    start();
    if (!random_state) { /* a thread's first block is no likelier than any other */
        random_state = __builtin_ia32_rdtsc();
        countdown = draw_gap();
        if (is_skipped())
            return NULL;
    }
    countdown = draw_gap();
    return pool_allocate(size, larger(alignment, LEAST_ALIGNMENT), caller);
}

/* Takes note of a block that the pool did not supply. */
static void *foreign(void *block)
{
    if (block && sample == 1) {
        has_foreign_blocks = true;
        __atomic_fetch_add(&ledger->unchecked, 1, __ATOMIC_RELAXED);
    }
    return block;
}

static inline void *allocate(size_t size, struct caller caller)
{
    if (is_skipped())
        return next.malloc(size);
    return allocate_checked(size, 0, caller) ?: next.malloc ? foreign(next.malloc(size)) : NULL;
}

static void *allocate_aligned(size_t alignment, size_t size, struct caller caller)
{
    if (alignment > SIZE_MAX / 2 + 1) {
        errno = EINVAL;
        return NULL;
    }
    while (alignment & (alignment - 1)) /* as glibc does, to the next power of two */
        alignment += alignment & -alignment;
    void *block = is_skipped() ? NULL : allocate_checked(size, alignment, caller);
    return block ?: foreign(next.aligned_alloc(alignment, size));
}

static inline bool is_foreign(const void *block)
{
    return has_foreign_blocks && !pool_holds(block);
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

static size_t product_of(size_t count, size_t size)
{
    size_t product = 0;
    return __builtin_mul_overflow(count, size, &product) ? SIZE_MAX : product;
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
    return block ?: next.calloc ? foreign(next.calloc(count, size)) : NULL;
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
    return allocate_aligned(GUARD_PAGE, size, CALLER);
}

EXPORTED void *pvalloc(size_t size)
{
    return allocate_aligned(GUARD_PAGE, larger(size, align_up(size, GUARD_PAGE)), CALLER);
}

EXPORTED size_t malloc_usable_size(void *block)
{
    if (is_foreign(block))
        return next.usable_size(block);
    return block ? pool_size_of(block) : 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
