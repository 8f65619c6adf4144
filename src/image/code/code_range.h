/* A range of addresses in a file's code. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct code_range {
    uint64_t start, end;
};

static inline bool code_range_holds(struct code_range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}
