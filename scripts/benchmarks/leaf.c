/* leaf COUNT: at the end of its input, calls a small function COUNT times, and prints how many nanoseconds that took.
 * The function starts with a push, which a uprobe emulates: that is the kernel's best case. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noinline)) long leaf(long value, const char *text)
{
    __asm__ volatile("add $1000, %0\n\tsub $999, %0" : "+r"(value) : "r"(text) : "rbx");
    return value;
}

int main(int count, char **arguments)
{
    long calls = count > 1 ? strtol(arguments[1], NULL, 10) : 0;
    while (getchar() != EOF)
        continue;

    struct timespec start;
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long call = 0; call < calls;)
        call = leaf(call, "index.html");
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%ld\n", (end.tv_sec - start.tv_sec) * INT64_C(1000000000) + end.tv_nsec - start.tv_nsec);
    return 0;
}
