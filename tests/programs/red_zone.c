/* Passes for a Go program with C in it. Built without optimisation, sum() keeps its variables below the stack pointer.
 */
#include <stdio.h>

__attribute__((section(".go.buildinfo"), used)) static char mark = 1;

long sum(long count)
{
    long total = 0;
    for (long each = 1; each <= count; each++)
        total += each;
    return total;
}

int main(void)
{
    printf("%ld\n", sum(10));
    return 0;
}
