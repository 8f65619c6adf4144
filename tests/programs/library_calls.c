/* Between calls of mark(), calls functions of libc that have aliases, are IFUNCs, or are hard to probe. */
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, CALLS = 10 };
static volatile double angle = 1;

__attribute__((noinline)) void mark(const char *text)
{
    __asm__ volatile("" : : "r"(text) : "memory");
}

/* A string on a page of a file that has been mapped and never read. */
static const char *untouched(const char *text)
{
    int file = memfd_create("untouched", 0);
    if (write(file, text, strlen(text) + 1) < 0)
        abort();
    return mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, file, 0);
}

int main(void)
{
    char buffer[100] = "";
    pthread_spinlock_t lock;
    pthread_spin_init(&lock, 0);
    size_t total = 0;
    mark(untouched("never read"));
    for (int call = 0; call < CALLS; call++) {
        free(malloc(sizeof buffer));
        memset(buffer, 'a' + call, sizeof buffer - 1);
        total += strlen(buffer) + (strchr(buffer, 'c') != NULL) + (strstr(buffer, "dd") != NULL) +
                 (sin(angle) * cosf((float)angle) > 0);
        pthread_spin_lock(&lock);
        pthread_spin_unlock(&lock);
    }
    mark("done");
    printf("result %zu\n", total);
    return 0;
}
