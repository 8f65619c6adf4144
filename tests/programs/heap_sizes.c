/* Leaks 200,000 blocks of 40 bytes, 2,000 of 5,000 and 3 of a megabyte, and frees as many again. */
#include "opaque.h"

#include <stdlib.h>

static void *volatile sink;

#define LEAKER(name, count, size)                                                                                      \
    static OPAQUE void name(void)                                                                                      \
    {                                                                                                                  \
        for (int index = 0; index < (count); index++) {                                                                \
            sink = malloc(size);                                                                                       \
            free(sink);                                                                                                \
            sink = realloc(malloc(1), size);                                                                           \
        }                                                                                                              \
    }

LEAKER(leak_small, 200000, 40)
LEAKER(leak_medium, 2000, 5000)
LEAKER(leak_large, 3, 1 << 20)

int main(void)
{
    leak_small();
    leak_medium();
    leak_large();
    return 0;
}
