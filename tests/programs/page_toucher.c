/* Takes a known number of page faults, and then spins for a third of a second of its own time. */
#include <stddef.h>
#include <sys/mman.h>
#include <time.h>

enum { PAGE = 4096, PAGES = 2000, TURNS = 100000 };

__attribute__((noinline)) void spin(void)
{
    for (volatile int turn = 0; turn < TURNS; turn++)
        continue;
}

int main(void)
{
    volatile char *pages = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, PAGES * PAGE, MADV_NOHUGEPAGE);
    for (size_t page = 0; page < PAGES; page++)
        pages[page * PAGE] = 1;
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 3;)
        spin();
    return 0;
}
