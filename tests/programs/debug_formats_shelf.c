/* The second unit of debug_formats.c. */
#include "debug_formats.h"

#define TEN(statement)                                                                                                 \
    statement statement statement statement statement statement statement statement statement statement

#ifdef DROPPED
/* The linker drops this. Its lines and unwind rules stay at address 0, and reach over all the code that is left. */
void dropped(void);
void dropped(void)
{
    TEN(TEN(TEN(total += 3;)))
}
#endif

static inline __attribute__((always_inline)) void label(int crashes, const volatile long *counter)
{
    if (crashes)
        *nowhere = crashes; /* in label */
    total += *counter;
}

APART long stock(struct order *order, colour_t colour, quad_t quad, int crashes)
{
    total = order->colour;
    label(crashes, &total); /* in stock */
    total += colour + quad.pairs[1].halves[0];
    return order->number;
}
