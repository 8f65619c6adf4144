/* caller COUNT [RATE]: at the end of its input, calls getppid() COUNT times, at RATE a second if that is given, and
 * prints how many nanoseconds that took. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { CALLS_BETWEEN_CLOCKS = 64 };

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

int main(int count, char **arguments)
{
    int64_t calls = count > 1 ? strtol(arguments[1], NULL, 10) : 0;
    int64_t rate = count > 2 ? strtol(arguments[2], NULL, 10) : 0;
    while (getchar() != EOF)
        continue;

    int64_t start = now();
    for (int64_t call = 0; call < calls; call++) {
        if (rate && call % CALLS_BETWEEN_CLOCKS == 0)
            while (now() - start < call * 1000000000 / rate)
                continue;
        getppid();
    }
    printf("%ld\n", now() - start);
    return 0;
}
