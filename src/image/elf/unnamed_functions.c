#include "image/elf/unnamed_functions.h"

#include "base/table.h"
#include "image/code/cold_part.h"
#include "image/unwind/eh_frame.h"

#include <inttypes.h>

static const char *const linkage_names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};

const char *unnamed_name(struct arena *arena, uint64_t address)
{
    return arena_format(arena, UNNAMED_PREFIX "%" PRIx64, address);
}

static void *read_linkage_tables(struct elf_image *image, struct arena *arena)
{
    struct code_range *tables = ARENA_ARRAY(arena, struct code_range, COUNT_OF(linkage_names));
    GElf_Shdr header;
    for (size_t index = 0; index < COUNT_OF(linkage_names); index++)
        if (elf_image_named_section(image, linkage_names[index], &header))
            tables[index] = (struct code_range){header.sh_addr, header.sh_addr + header.sh_size};
    return tables;
}

const char *linkage_table_at(struct elf_image *image, uint64_t address)
{
    static const struct elf_table kind = {read_linkage_tables};
    const struct code_range *tables = elf_image_table(image, &kind);
    for (size_t index = 0; index < COUNT_OF(linkage_names); index++)
        if (code_range_holds(tables[index], address))
            return linkage_names[index];
    return NULL;
}

static bool is_unnamed_function(struct elf_image *image, const struct frame_range *range)
{
    const struct segment *segment = elf_image_segment_at(image, range->start);
    return segment && segment->executable && !range->is_signal_frame && !elf_symbol_surely_at(image, range->start) &&
           !linkage_table_at(image, range->start) && !frame_is_built(image, range->start) &&
           !frame_is_outermost(image, range->start);
}

static void *read_unnamed(struct elf_image *image, struct arena *arena)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct table predecessors = {0}; /* in .eh_frame, by the start of the range that follows */
    VECTOR_EACH(range, frame_ranges_of(image))
        *table_slot(&predecessors, &temporary, &range->next_start, sizeof range->next_start) = range;

    struct elf_symbols *functions = ARENA_NEW(arena, struct elf_symbols);
    VECTOR_EACH(range, frame_ranges_of(image)) {
        const struct frame_range *before = table_find(&predecessors, &range->start, sizeof range->start);
        if (!is_unnamed_function(image, range) ||
            (before && cold_part_follows(image, (struct code_range){before->start, before->end},
                                         (struct code_range){range->start, range->end})))
            continue;
        VECTOR_PUSH(arena, functions,
                    (struct elf_symbol){unnamed_name(arena, range->start), range->start, range->end - range->start,
                                        ELF_SYMBOL_FUNCTION, .binding = ELF_BINDING_MADE_UP});
    }
    return functions;
}

const struct elf_symbols *unnamed_functions_of(struct elf_image *image)
{
    static const struct elf_table kind = {read_unnamed};
    return elf_image_table(image, &kind);
}
