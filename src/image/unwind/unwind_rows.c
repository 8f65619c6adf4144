#include "image/unwind/unwind_rows.h"

void unwind_rows_add(struct unwind_rows *rows, uint64_t address, struct unwind_rule rule, struct arena *arena)
{
    while (rows->count && rows->items[rows->count - 1].address >= address)
        rows->count--;
    if (!rows->count || memcmp(&rows->items[rows->count - 1].rule, &rule, sizeof rule) != 0)
        VECTOR_PUSH(arena, rows, (struct unwind_row){address, rule});
}

/* Moves on to the row that applies at `address`, and gives its rule. */
static struct unwind_rule rule_at(const struct unwind_rows *rows, size_t *next, uint64_t address)
{
    while (*next < rows->count && rows->items[*next].address <= address)
        ++*next;
    return *next ? rows->items[*next - 1].rule : (struct unwind_rule){0};
}

static uint64_t address_of(const struct unwind_rows *rows, size_t index)
{
    return index < rows->count ? rows->items[index].address : UINT64_MAX;
}

struct unwind_rows unwind_rows_merge(const struct unwind_rows *preferred, const struct unwind_rows *others,
                                     struct code_range part, struct arena *arena)
{
    struct unwind_rows all = {0};
    struct unwind_rule last = {0};
    size_t next_preferred = 0;
    size_t next_other = COUNT_UP_TO(others->items, others->count, address, part.start);
    for (uint64_t address = part.start; address < part.end;
         address = smaller(address_of(preferred, next_preferred), address_of(others, next_other))) {
        struct unwind_rule given = rule_at(preferred, &next_preferred, address);
        struct unwind_rule other = rule_at(others, &next_other, address);
        struct unwind_rule rule = given.kind ? given : other;
        if (memcmp(&rule, &last, sizeof rule) != 0)
            VECTOR_PUSH(arena, &all, (struct unwind_row){address, rule});
        last = rule;
    }
    if (last.kind)
        VECTOR_PUSH(arena, &all, (struct unwind_row){part.end});
    return all;
}
