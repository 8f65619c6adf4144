/* racing COUNT: two threads each call put(), get() and now and then drop() COUNT times, on the same few keys. A text is
 * the letter of its key, and then 199 of another letter. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { KEYS = 2, LENGTH = 200 };

static long rounds;

#define PROBED(name)                                                                                                   \
    __attribute__((noinline)) void name(long key, const char *text, long thread, long round)                           \
    {                                                                                                                  \
        __asm__ volatile("nopl 0(%%rax, %%rax); # " #name                                                              \
                         :                                                                                             \
                         : "r"(key), "r"(text), "r"(thread), "r"(round)                                                \
                         : "memory");                                                                                  \
    }

PROBED(put)
PROBED(get)
PROBED(drop)

static void *race(void *thread)
{
    char text[LENGTH + 1] = "";
    for (long round = 1; round <= rounds; round++) {
        text[0] = (char)('A' + round % KEYS);
        memset(text + 1, (int)('a' + (round + 13 * (long)thread) % 26), LENGTH - 1);
        put(round % KEYS, text, (long)thread, round);
        get(round % KEYS, text, (long)thread, round);
        get((round + 1) % KEYS, text, (long)thread, round);
        if (round % 3 == 0)
            drop(round % KEYS, text, (long)thread, round);
    }
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t other;
    rounds = count == 2 ? strtol(arguments[1], NULL, 10) : 0;
    pthread_create(&other, NULL, race, (void *)1);
    race(NULL);
    return pthread_join(other, NULL);
}
