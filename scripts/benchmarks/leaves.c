/* leaves THREADS COUNT: at the end of its input, has the threads share COUNT calls of a small function, and prints how
 * many nanoseconds of CPU time those took. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static pthread_barrier_t start;
static long calls_of_each;
static _Atomic int64_t total;

__attribute__((noinline)) long leaf(long value, const char *text)
{
    __asm__ volatile("add $1000, %0\n\tsub $999, %0" : "+r"(value) : "r"(text) : "rbx");
    return value;
}

static int64_t own_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void *work(void *unused)
{
    pthread_barrier_wait(&start);
    int64_t before = own_time();
    for (long call = 0; call < calls_of_each;)
        call = leaf(call, "index.html");
    total += own_time() - before;
    pthread_barrier_wait(&start);
    return unused;
}

int main(int count, char **arguments)
{
    long threads = count == 3 ? strtol(arguments[1], NULL, 10) : 0;
    if (threads < 1)
        return 2;
    calls_of_each = strtol(arguments[2], NULL, 10) / threads;
    while (getchar() != EOF)
        continue;
    pthread_barrier_init(&start, NULL, threads);
    for (long left = threads; left > 1; left--)
        if (pthread_create(&(pthread_t){0}, NULL, work, NULL) != 0)
            return 1;
    work(NULL);
    printf("%ld\n", total);
    return 0;
}
