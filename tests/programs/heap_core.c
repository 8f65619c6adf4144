/* The core of a home-made allocator, for heap_front.c. It never reuses a block. Its memory comes from sbrk(), or with
 * MAPS_AHEAD from one mapping that is made before the first call. */
#include "opaque.h"

#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ARENA = 64 << 20, STEP = 1 << 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *next, *end;

#ifdef MAPS_AHEAD
__attribute__((constructor)) static void map_arena(void)
{
    next = mmap(NULL, ARENA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    end = next + ARENA;
}
#endif

/* The word before a block holds its size. */
OPAQUE void *cut_block(size_t size, size_t alignment)
{
    if (size > ARENA) {
        errno = ENOMEM;
        return NULL;
    }
    size_t room = size + alignment + sizeof size;
    pthread_mutex_lock(&lock);
    if ((size_t)(end - next) < room) {
        next = sbrk((intptr_t)room + STEP);
        end = next + room + STEP;
    }
    char *block = next + sizeof size;
    block += -(uintptr_t)block % alignment;
    next = block + size;
    pthread_mutex_unlock(&lock);
    __builtin_memcpy(block - sizeof size, &size, sizeof size);
    return block;
}
