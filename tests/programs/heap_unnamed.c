/* Allocators that no probe can follow whole. With "break", one without a known name takes 5,000 bytes from sbrk() and
 * gives 1,000 back. Otherwise blocks from malloc() are freed by a function without a known name. */
#include "opaque.h"

#include <string.h>
#include <unistd.h>

static char memory[1 << 16];
static char *next = memory;
static void *spare;
static void *volatile sink;

#ifndef INLINES
OPAQUE
#endif
void *malloc(size_t size)
{
    void *block = spare ?: next;
    next += spare ? 0 : size;
    spare = NULL;
    return block;
}

OPAQUE static void give_back(void *block)
{
    spare = block;
}

OPAQUE static void map_by_break(void)
{
    sink = sbrk(5000);
    sink = sbrk(-1000);
}

OPAQUE __attribute__((flatten)) static void leak_last(void)
{
    give_back(sink);
    sink = malloc(64);
}

int main(int count, char **words)
{
    if (count > 1 && strcmp(words[1], "break") == 0)
        map_by_break();
    for (int index = 0; count == 1 && index < 10; index++)
        leak_last();
    return 0;
}
