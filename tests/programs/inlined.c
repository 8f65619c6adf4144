/* Functions that an optimiser inlines, clones and splits. It prints nothing, and the tests know the counts. */
#include "opaque.h"

#define INLINE static inline __attribute__((always_inline))

volatile long sink, hundred = 100, three = 3;

OPAQUE long leaf(long value)
{
    return sink += value;
}

INLINE void only_inlined(int value)
{
    sink += leaf(value);
}

/* It is also called through a pointer. */
INLINE long both(long first, int second)
{
    only_inlined(second);
    return sink += first * 3;
}

long (*volatile both_pointer)(long, int) = both;

INLINE void starts_with_loop(volatile long *left)
{
    do
        sink++;
    while (--*left > 0);
}

INLINE void ends_with_call(long value)
{
    leaf(value);
}

OPAQUE void maybe(long value)
{
    if (__builtin_expect(value & 1, 1))
        ends_with_call(value);
    sink++;
}

static __attribute__((noinline)) long cloned(int fixed, const long *value, long unused)
{
    (void)unused;
    return sink += *value * fixed;
}

static long split(long value)
{
    if (__builtin_expect(value % 10, 1))
        return 0;
    leaf(value), leaf(value + 1), leaf(value + 2), leaf(value + 3), leaf(value + 4), leaf(value + 5);
    return leaf(value + 6) + leaf(value + 7) + leaf(value + 8) + leaf(value + 9) + leaf(value + 10);
}

int main(void)
{
    for (long index = 0; index < hundred; index++) {
        volatile long left = three;
        both(index, 2);
        starts_with_loop(&left);
        maybe(index);
        cloned(7, &(long){index}, 0);
        sink += split(index) + split(index + 1) + split(index + 2);
    }
    both_pointer(1000, 5);
    return 0;
}
