#include "base/order.h"

#include "base/memory.h"

#include <stdlib.h>

enum { FEWEST_FOR_RADIX = 2048, DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

struct keyed {
    uint64_t key;
    size_t index;
};

static void sort_by_digit(const struct keyed *from, struct keyed *to, size_t count, unsigned shift)
{
    size_t starts[DIGITS + 1] = {0};
    for (size_t index = 0; index < count; index++)
        starts[(from[index].key >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t index = 0; index < count; index++)
        to[starts[(from[index].key >> shift) % DIGITS]++] = from[index];
}

/* A radix sort by the key, and then qsort() among equal keys. */
void sort_by_key(void *items, size_t count, size_t size, size_t key_offset, int (*compare)(const void *, const void *))
{
    if (count < FEWEST_FOR_RADIX) {
        qsort(items, count, size, compare);
        return;
    }
    char *bytes = items;
    SCOPED(memory_release) struct keyed *room = memory_allocate(2 * count, sizeof *room);
    struct keyed *sorted = room;
    uint64_t varying = 0;
    for (size_t index = 0; index < count; index++) {
        sorted[index].index = index;
        memcpy(&sorted[index].key, bytes + index * size + key_offset, sizeof sorted->key);
        varying |= sorted[index].key ^ sorted->key;
    }
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((varying >> shift) % DIGITS == 0)
            continue;
        struct keyed *other = sorted == room ? room + count : room;
        sort_by_digit(sorted, other, count, shift);
        sorted = other;
    }
    SCOPED(memory_release) char *copy = memcpy(memory_allocate(count, size), items, count * size);
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && sorted[end].key == sorted[first].key; end++)
            memcpy(bytes + end * size, copy + sorted[end].index * size, size);
        if (end - first > 1)
            qsort(bytes + first * size, end - first, size, compare);
    }
}
