#include "image/unwind/missing_rows.h"

#include "base/order.h"
#include "image/unwind/eh_frame.h"
#include "image/unwind/inferred_rows.h"

#include <string.h>

/* Fewer bytes between two functions are padding. */
enum { SHORTEST_STRETCH = 16, LONGEST_BRIDGE = 8192, LONGEST_STRETCH = 4 << 20 };

struct stretches {
    VECTOR_OF(struct code_range);
};

/* A stretch goes on over a smaller amount of described code, so that the calls between its parts are seen. */
static void add_stretch(struct code_range stretch, struct arena *arena, struct stretches *stretches)
{
    struct code_range *last = stretches->count ? &stretches->items[stretches->count - 1] : NULL;
    if (stretch.end < stretch.start + SHORTEST_STRETCH)
        return;
    if (last && stretch.start - last->end < smaller(last->end - last->start, LONGEST_BRIDGE))
        last->end = stretch.end;
    else
        VECTOR_PUSH(arena, stretches, stretch);
}

/* Go's code has frame pointers. */
static void *infer_rows(struct elf_image *image, struct arena *arena)
{
    struct unwind_rows *rows = ARENA_NEW(arena, struct unwind_rows);
    GElf_Shdr text;
    if (!frames_are_partial(image) || elf_image_named_section(image, ".go.buildinfo", &text) ||
        !elf_image_named_section(image, ".text", &text) || !elf_image_segment_at(image, text.sh_addr))
        return rows;
    struct stretches stretches = {0};
    uint64_t reached = text.sh_addr;
    uint64_t end = text.sh_addr + text.sh_size;
    VECTOR_EACH(range, frame_ranges_of(image)) {
        add_stretch((struct code_range){reached, smaller(range->start, end)}, arena, &stretches);
        reached = larger(reached, range->end);
    }
    add_stretch((struct code_range){reached, end}, arena, &stretches);
    VECTOR_EACH(stretch, &stretches)
        if (stretch->end - stretch->start <= LONGEST_STRETCH)
            inferred_rows_add(image, *stretch, arena, rows);
    return rows;
}

static const struct unwind_rows *inferred_rows_of(struct elf_image *image)
{
    static const struct elf_table kind = {infer_rows};
    return elf_image_table(image, &kind);
}

bool missing_rows_exist(struct elf_image *image)
{
    return inferred_rows_of(image)->count;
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

struct unwind_rows missing_rows_add(struct elf_image *image, struct code_range part, struct unwind_rows rows,
                                    struct arena *arena)
{
    const struct unwind_rows *inferred = inferred_rows_of(image);
    if (!inferred->count)
        return rows;
    struct unwind_rows all = {0};
    struct unwind_rule last = {0};
    size_t next_given = 0;
    size_t next_inferred = COUNT_UP_TO(inferred->items, inferred->count, address, part.start);
    for (uint64_t address = part.start; address < part.end;
         address = smaller(address_of(&rows, next_given), address_of(inferred, next_inferred))) {
        struct unwind_rule given = rule_at(&rows, &next_given, address);
        struct unwind_rule other = rule_at(inferred, &next_inferred, address);
        struct unwind_rule rule = given.kind ? given : other;
        if (memcmp(&rule, &last, sizeof rule) != 0)
            VECTOR_PUSH(arena, &all, (struct unwind_row){address, rule});
        last = rule;
    }
    if (last.kind)
        VECTOR_PUSH(arena, &all, (struct unwind_row){part.end});
    return all;
}
