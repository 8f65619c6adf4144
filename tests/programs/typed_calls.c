/* Calls with arguments of many types. With HIDDEN defined, it is the other source file, which alone defines a struct.
 */
#include <stddef.h>

#define KEPT __attribute__((noinline, used))
#define USE(value) __asm__ volatile("" : : "g"(value) : "memory")

struct hidden;
struct hidden *hidden_one(void);

#ifdef HIDDEN
struct hidden {
    long padding, secret;
};

struct hidden *hidden_one(void)
{
    static struct hidden one = {0, 99};
    return &one;
}
#else
enum colour { RED, GREEN };

typedef struct order {
    int number;
    const char *customer;
    enum colour colour;
    unsigned low : 3;
    int high : 5;
    short grid[2][3];
    union {
        long whole;
        char letters[8];
    };
    struct order *next;
    struct hidden *hidden;
} order_t;

struct pair {
    double weight;
    long count;
};

struct large {
    long words[3];
};

KEPT order_t *typed_order(order_t *order, short delta)
{
    USE(&delta);
    return order->next;
}

KEPT int typed_other(long number)
{
    USE(&number);
    return -1;
}

KEPT struct large typed_mixed(double ratio, int first, struct pair pair, struct large large, long second, long third,
                              long fourth, const char *last)
{
    USE(&ratio);
    USE(&pair);
    USE(&large);
    USE(&last);
    return (struct large){{first, second, third + fourth}};
}

int main(int count, __attribute__((unused)) char **words)
{
    order_t later = {.number = 8};
    order_t order = {7, "Ariel", GREEN, 5, -3, {{0}, {0, 0, 12}}, {.letters = "pearl"}, &later, hidden_one()};
    USE(typed_order(&order, (short)-count));
    USE(typed_other(count));
    USE(typed_mixed(count / 2.0, count, (struct pair){1.5, count}, (struct large){{count}}, count + 1, count + 2,
                    count + 3, count > 9 ? NULL : "end")
            .words[0]);
    return 0;
}
#endif
