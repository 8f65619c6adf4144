/* Leaves 20 mappings of two pages. With -DOWN_MMAP they come from an mmap() that ends in a call through a pointer. */
#include "opaque.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *volatile kept;

#ifdef OWN_MMAP
static void *ask_kernel(size_t length, int protection, int flags)
{
    return (void *)syscall(SYS_mmap, NULL, length, protection, flags, -1, 0);
}

static void *(*volatile mapper)(size_t, int, int) = ask_kernel;

OPAQUE void *mmap(void *address, size_t length, int protection, int flags, int descriptor, off_t offset)
{
    return address || descriptor >= 0 || offset ? MAP_FAILED : mapper(length, protection, flags);
}
#endif

int main(void)
{
    for (int count = 0; count < 20; count++) {
        kept = malloc(1 << 20);
        free(kept);
        kept = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    return 0;
}
