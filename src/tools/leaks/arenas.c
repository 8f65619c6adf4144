#include "tools/leaks/arenas.h"

void arenas_free(struct arenas *arenas)
{
    arena_free(&arenas->mappings.arena);
    arena_free(&arenas->blocks.arena);
    arena_free(&arenas->arena);
}

void arenas_add_block(struct arenas *arenas, uint64_t address, uint64_t size, uint64_t stack)
{
    uint64_t holder = mapped_ranges_stack_at(&arenas->blocks, address);
    if (!holder && size >= SMALLEST_ARENA)
        mapped_ranges_set(&arenas->blocks, address, size, stack);
    holder = holder ?: mapped_ranges_stack_at(&arenas->mappings, address);
    if (holder)
        *table_slot(&arenas->stacks, &arenas->arena, &holder, sizeof holder) = arenas;
}

void arenas_remove_block(struct arenas *arenas, uint64_t address, uint64_t size, uint64_t stack)
{
    if (mapped_ranges_stack_at(&arenas->blocks, address) == stack)
        mapped_ranges_set(&arenas->blocks, address, size, 0);
}

bool arenas_include(const struct arenas *arenas, const struct mapped_range *range)
{
    return table_find(&arenas->stacks, &range->stack, sizeof range->stack);
}
