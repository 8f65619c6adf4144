/* Calls main, top, middle and stock, ten times. With an argument, it crashes in a function that is inlined in stock.
 * With two, it first waits for a byte of input. It is built with debug_formats_shelf.c, as C or as C++, in each format
 * of debug information. */
#include "debug_formats.h"

#include <unistd.h>

struct secret {
    long code;
};

volatile long total;
int *volatile nowhere;

APART static long middle(struct order *order, int crashes)
{
    volatile char room[100];
    quad_t quad = {{{{1, 2}}, {{3, 4}}}};
    room[0] = 1;
    long result = stock(order, BLUE, quad, crashes); /* in middle */
    total += order->number + crashes;
    return result + room[0];
}

APART static long top(int crashes)
{
    struct secret secret = {99};
    struct order order = {0, GREEN, {{5, 6}}, &secret};
    long sum = 0;
    for (volatile int turn = 0; turn < 10; turn++) {
        order.number = turn;
        sum += middle(&order, crashes); /* in top */
    }
    return sum;
}

int main(int count, char **words)
{
    (void)words;
    char byte = 0;
    if (count > 2 && (write(1, "ready\n", 6) < 0 || read(0, &byte, 1) < 0))
        return 1;
    total = top(count == 2 ? count + 5 : 0); /* in main */
    return 0;
}
