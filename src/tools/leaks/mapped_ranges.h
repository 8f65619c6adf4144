/* Ranges of the memory of a process, each with the stack that made it. A zeroed `struct mapped_ranges` is empty. */
#pragma once

#include "base/arena.h"

struct mapped_range {
    uint64_t start, end;
    uint64_t stack;
};

struct mapped_ranges {
    VECTOR_OF(struct mapped_range); /* by rising address */
    struct arena arena;
};

/* As the kernel does, this replaces what was there. A `stack` of 0 only removes. */
void mapped_ranges_set(struct mapped_ranges *ranges, uint64_t start, uint64_t length, uint64_t stack);
/* 0 if nothing is known there. */
uint64_t mapped_ranges_stack_at(const struct mapped_ranges *ranges, uint64_t address);
