/* Leaks known amounts, from a function for each way of allocating. With "steps" it takes a step for each line of its
 * input; with "many" it keeps 20,000 small blocks; with "signal" it allocates in a handler. */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define LEAKER(name) static __attribute__((noinline)) void name(void)

enum { PAGE = 4096 };

static __thread void *volatile sink;
static volatile size_t huge = SIZE_MAX / 4;

LEAKER(leak_malloc)
{
    for (int index = 0; index < 100; index++) {
        sink = malloc(100 + index);
        if (index % 2)
            free(sink);
    }
}

LEAKER(leak_large)
{
    sink = malloc(3 << 20);
}

LEAKER(leak_calloc)
{
    sink = calloc(7, 11);
}

LEAKER(leak_realloc)
{
    sink = NULL;
    for (size_t size = 1; size < 1 << 20; size *= 3)
        sink = realloc(sink, size);
    sink = realloc(sink, huge);
}

LEAKER(leak_reallocarray)
{
    sink = NULL;
    sink = reallocarray(sink, 5, 13);
}

LEAKER(leak_aligned)
{
    void *block = NULL;
    sink = memalign(256, 300);
    sink = memalign(8, 30);
    sink = aligned_alloc(64, 640);
    sink = valloc(5000);
    sink = posix_memalign(&block, 128, 1000) ? NULL : block;
    sink = posix_memalign(&block, 128, huge) ? NULL : block;
}

LEAKER(leak_strdup)
{
    sink = strdup("full fathom five");
}

LEAKER(leak_in_thread)
{
    for (int index = 0; index < 500; index++) {
        sink = malloc(24);
        if (index % 5)
            free(sink);
    }
}

/* Of ten pages, six are left, in two pieces; and one mapping grows to twenty. */
LEAKER(map_pages)
{
    char *pages = mmap(NULL, 10 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(pages, PAGE);
    munmap(pages + 4 * PAGE, 2 * PAGE);
    munmap(pages + 9 * PAGE, 1);
    sink = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sink = mremap(sink, PAGE, 20 * PAGE, MREMAP_MAYMOVE);
}

LEAKER(fill_cache)
{
    sink = malloc(50000);
}

LEAKER(drip)
{
    sink = malloc(1000);
}

static void on_signal(__attribute__((unused)) int number)
{
    drip();
}

static void *work(void *unused)
{
    leak_in_thread();
    return unused;
}

static void take_steps(void)
{
    void *volatile early = malloc(777);
    setvbuf(stdout, NULL, _IONBF, 0);
    ungetc('\n', stdin);
    for (int step = 0; getchar() != EOF; step++) {
        if (step == 1) {
            free(early);
            fill_cache();
        }
        if (step)
            drip();
        printf("step %d\n", step);
    }
}

int main(int count, char **words)
{
    if (count > 1) {
        if (strcmp(words[1], "steps") == 0)
            take_steps();
        if (strcmp(words[1], "signal") == 0 && !sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL))
            raise(SIGUSR1);
        for (int index = 0; strcmp(words[1], "many") == 0 && index < 20000; index++)
            drip();
        return 0;
    }
    pthread_t threads[4];
    for (int index = 0; index < 4; index++)
        pthread_create(&threads[index], NULL, work, NULL);
    leak_malloc();
    leak_large();
    leak_calloc();
    leak_realloc();
    leak_reallocarray();
    leak_aligned();
    leak_strdup();
    map_pages();
    for (int index = 0; index < 4; index++)
        pthread_join(threads[index], NULL);
    return 0;
}
