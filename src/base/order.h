/* Comparing numbers, and searching what is sorted by one. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* For qsort() and its kin. */
static inline int compare_numbers(uint64_t first, uint64_t second)
{
    return (first > second) - (first < second);
}

static inline size_t count_keys_up_to(const void *items, size_t count, size_t size, size_t key_offset, uint64_t limit)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        uint64_t key = 0;
        memcpy(&key, (const char *)items + middle * size + key_offset, sizeof key);
        if (key <= limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Counts the items whose 64-bit `member` is at most `limit`. They must be sorted by that member. */
#define COUNT_UP_TO(items, count, member, limit)                                                                       \
    count_keys_up_to(items, count, sizeof *(items), offsetof(__typeof__(*(items)), member), limit)

void sort_by_key(void *items, size_t count, size_t size, size_t key_offset, int (*compare)(const void *, const void *));

/* As qsort() with a `compare` that goes first by the 64-bit `member`, and several times as fast for many items. */
#define SORT_BY(items, count, member, compare)                                                                         \
    sort_by_key(items, count, sizeof *(items), offsetof(__typeof__(*(items)), member), compare)
