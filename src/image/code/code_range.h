/* A range of addresses in a file's code. */
#pragma once

#include "base/arena.h"
#include "base/order.h"

#include <stdbool.h>
#include <stdint.h>

struct code_range {
    uint64_t start, end;
};

static inline bool code_range_holds(struct code_range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

struct code_ranges {
    VECTOR_OF(struct code_range);
};

/* They must be in order, and not overlap. */
static inline bool code_ranges_hold(const struct code_ranges *ranges, uint64_t address)
{
    size_t count = COUNT_UP_TO(ranges->items, ranges->count, start, address);
    return count && address < ranges->items[count - 1].end;
}
