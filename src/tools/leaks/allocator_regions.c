#include "tools/leaks/allocator_regions.h"

void allocator_regions_free(struct allocator_regions *arenas)
{
    arena_free(&arenas->mappings.arena);
    arena_free(&arenas->blocks.arena);
    arena_free(&arenas->arena);
}

void allocator_regions_add_block(struct allocator_regions *arenas, uint64_t address, uint64_t size, uint64_t stack)
{
    uint64_t holder = mapped_ranges_stack_at(&arenas->blocks, address);
    if (!holder && size >= SMALLEST_ARENA)
        mapped_ranges_set(&arenas->blocks, address, size, stack);
    holder = holder ?: mapped_ranges_stack_at(&arenas->mappings, address);
    if (holder)
        *table_slot(&arenas->stacks, &arenas->arena, &holder, sizeof holder) = arenas;
}

void allocator_regions_remove_block(struct allocator_regions *arenas, uint64_t address, uint64_t size, uint64_t stack)
{
    if (mapped_ranges_stack_at(&arenas->blocks, address) == stack)
        mapped_ranges_set(&arenas->blocks, address, size, 0);
}

bool allocator_regions_include(const struct allocator_regions *arenas, const struct mapped_range *range)
{
    return table_find(&arenas->stacks, &range->stack, sizeof range->stack);
}
