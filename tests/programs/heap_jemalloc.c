/* Leaks 1,110 bytes in 2 blocks through jemalloc's own functions. One block grows in place, and the other cannot. */
#include "opaque.h"

#include <jemalloc/jemalloc.h>

static void *volatile sink;

OPAQUE static int leak_resized(void)
{
    sdallocx(mallocx(50, 0), 50, 0);
    sink = rallocx(mallocx(10, 0), 1000, 0);
    size_t room = xallocx(sink, 1010, 0, 0);
    sink = mallocx(100, MALLOCX_ZERO);
    return room >= 1010 && xallocx(sink, 1 << 20, 0, 0) < 1 << 20;
}

int main(void)
{
    return !leak_resized();
}
