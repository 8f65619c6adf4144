#include "image/unwind/missing_rows.h"

#include "base/order.h"
#include "image/go/go_unwind.h"
#include "image/unwind/eh_frame.h"
#include "image/unwind/inferred_rows.h"
#include "image/unwind/unwind_rows.h"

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

static void find_undescribed(struct elf_image *image, struct arena *arena, struct stretches *stretches)
{
    GElf_Shdr text;
    if (!frames_are_partial(image) || !elf_image_named_section(image, ".text", &text) ||
        !elf_image_segment_at(image, text.sh_addr))
        return;
    uint64_t reached = text.sh_addr;
    uint64_t end = text.sh_addr + text.sh_size;
    VECTOR_EACH(range, frame_ranges_of(image)) {
        add_stretch((struct code_range){reached, smaller(range->start, end)}, arena, stretches);
        reached = larger(reached, range->end);
    }
    add_stretch((struct code_range){reached, end}, arena, stretches);
}

/* Go's linker drops the rules of the C code that it links by itself. */
static void find_foreign(struct elf_image *image, struct arena *arena, struct stretches *stretches)
{
    VECTOR_EACH(function, go_functions_of(image))
        if (function->is_foreign)
            add_stretch((struct code_range){function->entry, function->end}, arena, stretches);
}

static void *infer_rows(struct elf_image *image, struct arena *arena)
{
    struct unwind_rows *rows = ARENA_NEW(arena, struct unwind_rows);
    struct stretches stretches = {0};
    (elf_image_is_go(image) ? find_foreign : find_undescribed)(image, arena, &stretches);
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
    return inferred_rows_of(image)->count || go_functions_of(image)->count;
}

struct unwind_rows missing_rows_add(struct elf_image *image, struct code_range part, struct unwind_rows rows,
                                    struct arena *arena)
{
    const struct unwind_rows *inferred = inferred_rows_of(image);
    if (inferred->count)
        rows = unwind_rows_merge(&rows, inferred, part, arena);
    struct unwind_rows of_go = go_unwind_rows(image, part, arena);
    return of_go.count ? unwind_rows_merge(&of_go, &rows, part, arena) : rows;
}
