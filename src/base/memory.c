#include "base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static void (*exhaustion_handler)(void);

void memory_on_exhaustion(void (*handler)(void))
{
    exhaustion_handler = handler;
}

void memory_exhausted(void)
{
    if (exhaustion_handler)
        exhaustion_handler();
    abort();
}

void *memory_allocate(size_t count, size_t size)
{
    void *block = calloc(count ? count : 1, size ? size : 1);
    if (!block)
        memory_exhausted();
    return block;
}

void *memory_resize(void *block, size_t count, size_t size)
{
    block = reallocarray(block, count ? count : 1, size ? size : 1);
    if (!block)
        memory_exhausted();
    return block;
}

void memory_release(void *pointer)
{
    free(*(void **)pointer);
}

void descriptor_close(int *descriptor)
{
    int saved = errno;
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
    errno = saved;
}
