/* Leaks 5,007 bytes in 6 blocks through mimalloc's own functions. With an argument it also destroys a heap. */
#include "opaque.h"

#include <mimalloc.h>

static void *volatile sink;

OPAQUE static void leak_by_name(mi_heap_t *heap)
{
    sink = mi_heap_malloc(heap, 1000);
    sink = mi_heap_calloc(heap, 10, 100);
    sink = mi_heap_realloc(heap, mi_heap_malloc(heap, 5), 1000);
    sink = mi_zalloc(1000);
    sink = mi_malloc_aligned(1000, 256);
    sink = mi_strdup("fathom");
    mi_free(mi_malloc(1 << 22));
}

int main(int count, __attribute__((unused)) char **words)
{
    mi_reserve_os_memory(1 << 26, false, false);
    mi_heap_t *heap = mi_heap_new();
    leak_by_name(heap);
    if (count > 1)
        mi_heap_destroy(heap);
    return 0;
}
