/* Finds the memory out of which an allocator cuts its blocks, when that was got outside any call to it. Such memory is
 * no leak: its blocks are counted instead. A zeroed `struct allocator_regions` is empty. */
#pragma once

#include "base/table.h"
#include "tools/leaks/mapped_ranges.h"

#include <stdbool.h>

struct allocator_regions {
    struct mapped_ranges mappings;
    struct mapped_ranges blocks; /* the first of each stack, while it lives, if it is large */
    struct table stacks;         /* those that have made an arena */
    struct arena arena;
};

enum { SMALLEST_ARENA = 4096 };

void allocator_regions_free(struct allocator_regions *arenas);

/* Notes the first block that a stack has allocated. What holds it is an arena. */
void allocator_regions_add_block(struct allocator_regions *arenas, uint64_t address, uint64_t size, uint64_t stack);
void allocator_regions_remove_block(struct allocator_regions *arenas, uint64_t address, uint64_t size, uint64_t stack);
/* For one of `mappings` or `blocks`. */
bool allocator_regions_include(const struct allocator_regions *arenas, const struct mapped_range *range);
