/* Reads the monotonic clock and passes it to tell_time(), over and over, for half a second and many thousand times. */
#include <stdint.h>
#include <time.h>

__attribute__((noinline)) void tell_time(int64_t nanoseconds)
{
    __asm__ volatile("add $1000, %0" : "+r"(nanoseconds));
}

static int64_t read_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int main(void)
{
    for (int64_t start = read_clock(), calls = 0; calls < 10000 || read_clock() - start < 500000000; calls++)
        tell_time(read_clock());
    return 0;
}
