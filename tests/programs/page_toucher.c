/* Takes a known number of page faults, and then spins for a third of a second of its own time. With the
 * argument "kernel", the faults are taken in the kernel, by read(). */
#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, PAGES = 2000, TURNS = 100000 };

__attribute__((noinline)) void spin(void)
{
    for (volatile int turn = 0; turn < TURNS; turn++)
        continue;
}

int main(int count, char **words)
{
    volatile char *pages = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, PAGES * PAGE, MADV_NOHUGEPAGE);
    int zeroes = count > 1 && strcmp(words[1], "kernel") == 0 ? open("/dev/zero", O_RDONLY) : -1;
    for (size_t page = 0; page < PAGES; page++) {
        if (zeroes < 0)
            pages[page * PAGE] = 1;
        else if (read(zeroes, (void *)&pages[page * PAGE], 1) != 1)
            return 1;
    }
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 3;)
        spin();
    return 0;
}
