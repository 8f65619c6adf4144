/* The depot starts with the buckets of its hash table, so no stack has the index 0. */
#include "tools/guard/preload/stacks/stack_depot.h"

#include "base/memory.h"
#include "tools/guard/preload/slots.h"

#include <string.h>
#include <sys/mman.h>

enum { MOST_BUCKETS = 1 << 16, MOST_WORDS = 32 << 20, GROWTH = 32 << 10, RESERVE = 1 << 20 };

static uint32_t bucket_count;
static uint64_t used, mapped; /* bytes */

static bool has_room(uint64_t bytes)
{
    if (!bucket_count) {
        bucket_count = budget_size() >> 26 ? MOST_BUCKETS : PAGE_BYTES / sizeof(uint32_t);
        used = bucket_count * sizeof(uint32_t);
    }
    uint64_t end = align_up(used + bytes, GROWTH);
    if (end <= mapped)
        return true;
    if (end > MOST_WORDS * sizeof(uint64_t) ||
        !budget_map((struct pages){fathom_guard_heap.depot + mapped, end - mapped}, PROT_READ | PROT_WRITE, false))
        return false;
    mapped = end;
    return true;
}

void stack_depot_reserve(void)
{
    has_room(smaller(RESERVE, budget_size() / 16));
}

uint32_t stack_depot_keep(const struct taken_stack *stack)
{
    if (!mapped && !has_room(0))
        return 0;
    uint64_t *words = (uint64_t *)fathom_guard_heap.depot;
    uint32_t count = stack->count;
    uint64_t hash = 0;
    for (uint32_t index = 0; index < count; index++)
        hash = hash * 31 + stack->frames[index];
    uint32_t *bucket = (uint32_t *)words + (stack_mix(hash, 0) & (bucket_count - 1));
    size_t size = count * sizeof *stack->frames;
    for (uint32_t index = *bucket; index;) {
        const struct guard_stack *kept = (const struct guard_stack *)&words[index];
        if (kept->count == count && memcmp(kept->frames, stack->frames, size) == 0)
            return index;
        index = kept->next;
    }
    if (!has_room(sizeof(struct guard_stack) + size))
        return 0;
    struct guard_stack *added = (struct guard_stack *)&words[used / sizeof *words];
    *added = (struct guard_stack){*bucket, count};
    memcpy(added->frames, stack->frames, size);
    *bucket = used / sizeof *words;
    used += sizeof *added + size;
    return *bucket;
}
