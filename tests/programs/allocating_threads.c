/* Threads that come and go allocate, fill, swap and free blocks. What is printed does not depend on their order.
 * The work starts when a line comes, or the input ends. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WAVES = 3, THREADS = 4, BLOCKS = 1500, SLOTS = 64 };

static _Atomic(char *) slots[SLOTS];
static atomic_ulong checksum, blocks_freed;

static void consume(char *text)
{
    if (!text)
        return;
    unsigned long sum = 0;
    for (const char *letter = text; *letter; letter++)
        sum = sum * 31 + *letter;
    checksum += sum;
    blocks_freed++;
    free(text);
}

static void *allocate(void *seed)
{
    unsigned random = (uintptr_t)seed;
    for (int i = 0; i < BLOCKS; i++) {
        size_t length = rand_r(&random) % (i % 200 ? 500 : 400000);
        char *text = malloc(length + 1);
        if (!text)
            abort();
        memset(text, 'a' + i % 26, length);
        text[length] = '\0';
        if (i % 3 == 0 && !(text = realloc(text, 2 * length + 1)))
            abort();
        consume(atomic_exchange(&slots[rand_r(&random) % SLOTS], text));
    }
    return NULL;
}

int main(void)
{
    puts("ready");
    fflush(stdout);
    getchar();
    for (uintptr_t wave = 0; wave < WAVES; wave++) {
        pthread_t threads[THREADS];
        for (uintptr_t i = 0; i < THREADS; i++)
            if (pthread_create(&threads[i], NULL, allocate, (void *)(wave * THREADS + i)) != 0)
                abort();
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    }
    for (int i = 0; i < SLOTS; i++)
        consume(slots[i]);
    printf("%lu blocks, checksum %lx\n", blocks_freed, checksum);
    return 0;
}
