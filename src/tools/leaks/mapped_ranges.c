#include "tools/leaks/mapped_ranges.h"

#include "base/order.h"

#include <string.h>

/* The first that ends after the address. */
static size_t find(const struct mapped_ranges *ranges, uint64_t address)
{
    return COUNT_UP_TO(ranges->items, ranges->count, end, address);
}

void mapped_ranges_set(struct mapped_ranges *ranges, uint64_t start, uint64_t length, uint64_t stack)
{
    uint64_t end = start + length;
    if (end <= start)
        return;
    size_t first = find(ranges, start);
    size_t past = first;
    while (past < ranges->count && ranges->items[past].start < end)
        past++;

    struct mapped_range pieces[3];
    size_t count = 0;
    if (past > first && ranges->items[first].start < start)
        pieces[count++] = (struct mapped_range){ranges->items[first].start, start, ranges->items[first].stack};
    if (stack)
        pieces[count++] = (struct mapped_range){start, end, stack};
    if (past > first && ranges->items[past - 1].end > end)
        pieces[count++] = (struct mapped_range){end, ranges->items[past - 1].end, ranges->items[past - 1].stack};
    if (past == first && !count)
        return;

    size_t later = ranges->count - past;
    while (ranges->count < first + count + later)
        VECTOR_PUSH(&ranges->arena, ranges, (struct mapped_range){0});
    memmove(ranges->items + first + count, ranges->items + past, later * sizeof *pieces);
    memcpy(ranges->items + first, pieces, count * sizeof *pieces);
    ranges->count = first + count + later;
}

uint64_t mapped_ranges_stack_at(const struct mapped_ranges *ranges, uint64_t address)
{
    size_t index = find(ranges, address);
    return index < ranges->count && ranges->items[index].start <= address ? ranges->items[index].stack : 0;
}
