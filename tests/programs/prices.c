/* Parameters, locals and globals of every kind. The tests find lines by their comments. */
#include "opaque.h"

#include <stdio.h>
#include <unistd.h>

struct item {
    double weight;
    int count;
};

struct crate {
    long sides[3];
    char label[8];
};

long total = 100;
static double rate = 0.25;
static struct item stock[2] = {{1.5, 3}, {2.5, 4}};
static __thread int visits = 7;
volatile long sink;

OPAQUE double price(struct item item, float discount, int units, struct crate crate, long double extra)
{
    static int calls;
    double cost = item.weight * units;
    calls++; /* first */
    for (int round = 0; round < units; round++)
        sink += round + item.count; /* in loop */

    /* no code */
    cost -= discount;
    sink += crate.sides[2] + calls + visits++;
    sink += (long)(cost + rate + (double)extra); /* last */
    return cost;
}

OPAQUE struct item heavier(struct item item)
{
    sink++;
    return (struct item){item.weight + 1, item.count + 1};
}

OPAQUE struct crate pack(long side)
{
    return (struct crate){{side, side + 1, side + 2}, "box"};
}

OPAQUE double convert(double value)
{
    return value;
}

OPAQUE void note(long value)
{
    sink += value;
}

/* By its second line, only its callers know what it was given. */
OPAQUE void forgetful(long given)
{
    note(given + 1);
    note(2); /* forgotten */
    sink++;
}

int main(int count, char **words)
{
    rate += count - 1;
    stock[1].count += count - 1;
    optind = 5;
    struct item item = heavier(stock[0]);
    total += (long)price(item, 0.5F, 3, pack(10), 2.75L);
    const double samples[] = {-3.99, 0.5, 1e18, 0.1, 1e19};
    for (unsigned index = 0; index < sizeof samples / sizeof *samples; index++)
        convert(samples[index]);
    forgetful(41);
    forgetful(43);
    return write(1, words, 0) != 0;
}
