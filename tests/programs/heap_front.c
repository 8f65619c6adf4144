/* The standard functions of a home-made allocator. They reach heap_core.c by a tail call, whose kind a macro chooses.
 */
#include "opaque.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

typedef void *cutter(size_t size, size_t alignment);
cutter cut_block;

#if defined BY_POINTER
static cutter *volatile chosen;
#define CUT chosen
#define CHOICE cut_block
#elif defined BY_NAME
static cutter *volatile chosen;
#define CUT chosen
#define CHOICE dlsym(RTLD_DEFAULT, "cut_block")
#elif defined BY_TABLE
static const struct operations {
    const char *name;
    cutter *cut;
} usual = {"usual", cut_block};
static const struct operations *volatile chosen;
#define CUT chosen->cut
#define CHOICE &usual
#elif defined BY_INDEX
static cutter *const cutters[] = {NULL, cut_block};
static volatile unsigned chosen = 1;
#define CUT cutters[chosen]
#elif defined BY_GENERATED_CODE
static cutter *volatile chosen;
#define CUT chosen
#define CHOICE generate()

/* No file holds the code that returns the block: push %rax; movabs $cut_block, %rax; call *%rax; pop %rcx; ret */
static cutter *generate(void)
{
    cutter *target = cut_block;
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, "\x50\x48\xb8........\xff\xd0\x59\xc3", 15);
    memcpy(code + 3, &target, sizeof target);
    return (cutter *)code;
}
#elif defined WITH_HEADER
#define CUT wrap
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

OPAQUE static void *wrap(size_t size, size_t alignment)
{
    char *start = __libc_memalign(alignment, size + alignment);
    if (!start)
        return NULL;
    size_t *block = (size_t *)(start + alignment);
    block[-1] = size;
    block[-2] = alignment;
    return block;
}
#else
#define CUT cut_block
#endif

#ifdef CHOICE
__attribute__((constructor)) static void choose(void)
{
    chosen = CHOICE;
}
#endif

void *malloc(size_t size)
{
    return CUT(size, 16);
}

void *memalign(size_t alignment, size_t size)
{
    return CUT(size, alignment < 16 ? 16 : alignment);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return memalign(alignment, size);
}

void *valloc(size_t size)
{
    return CUT(size, 4096);
}

int posix_memalign(void **place, size_t alignment, size_t size)
{
    void *block = memalign(alignment, size);
    if (block)
        *place = block;
    return block ? 0 : ENOMEM;
}

void *calloc(size_t count, size_t size)
{
    void *block = CUT(count * size, 16);
    return block ? memset(block, 0, count * size) : NULL;
}

OPAQUE void free(void *block)
{
#ifdef WITH_HEADER
    if (block)
        __libc_free((char *)block - ((size_t *)block)[-2]);
#else
    (void)block;
#endif
}

void *realloc(void *old, size_t size)
{
    if (!old)
        return CUT(size, 16);
    void *block = CUT(size, 16);
    if (!block)
        return NULL;
    size_t had = ((size_t *)old)[-1];
    memcpy(block, old, had < size ? had : size);
    free(old);
    return block;
}
