/* libdw takes the first FDE that covers an address, and linkers leave those of dropped code at address 0, where they
 * run into the code of a file that is position independent. So libdw gets a section with only the FDEs that are used.
 */
#include "image/unwind/debug_frame.h"

#include "base/order.h"
#include "base/table.h"
#include "base/text.h"
#include "image/dwarf/sections.h"
#include "image/unwind/eh_frame.h"

#include <dwarf.h>
#include <stdlib.h>

struct debug_frame {
    bool is_decided;
    Dwarf *dwarf;
    struct frame_ranges ranges; /* with those of .eh_frame */
    uint64_t digest;
    const char *problem;
    struct arena *arena;
};

struct kept_common {
    const struct common_entry *common;
    uint64_t offset; /* in the new section */
};

struct description {
    struct frame_range range;
    const uint8_t *start, *fields, *end; /* of the FDE, and of what follows the pointer to its CIE */
    uint64_t common_offset;
};

struct reader {
    struct elf_image *image;
    struct table commons; /* by old offset */
    struct {
        VECTOR_OF(struct description);
    } descriptions;
    struct text section;
    bool is_damaged;
    struct arena arena;
};

static void free_reader(struct reader *reader)
{
    text_free(&reader->section);
    arena_free(&reader->arena);
}

static void add_common(struct reader *reader, const Dwarf_CIE *cie, uint64_t offset, const uint8_t *start, size_t size)
{
    struct kept_common kept = {common_entry_read(cie, &reader->arena), reader->section.length};
    if (!kept.common || kept.common->address_encoding != DW_EH_PE_absptr)
        return;
    *table_slot(&reader->commons, &reader->arena, &offset, sizeof offset) =
        arena_copy(&reader->arena, &kept, sizeof kept);
    text_append(&reader->section, start, size);
}

static bool overlaps_eh_frame(struct elf_image *image, const struct frame_range *range)
{
    const struct frame_ranges *ranges = frame_ranges_of(image);
    size_t before = COUNT_UP_TO(ranges->items, ranges->count, start, range->end - 1);
    return before && ranges->items[before - 1].end > range->start;
}

static void add_description(struct reader *reader, const Dwarf_FDE *fde, const uint8_t *start)
{
    const struct kept_common *kept = table_find(&reader->commons, &fde->CIE_pointer, sizeof fde->CIE_pointer);
    if (!kept || !frame_entry_is_bounded(fde, kept->common)) {
        reader->is_damaged = true;
        return;
    }
    struct frame_range range;
    if (!frame_entry_range(fde, kept->common, 0, &range))
        return;
    const struct segment *segment = range.start ? elf_image_segment_at(reader->image, range.start) : NULL;
    if (segment && segment->executable && !overlaps_eh_frame(reader->image, &range))
        VECTOR_PUSH(&reader->arena, &reader->descriptions,
                    (struct description){range, start, fde->start, fde->end, kept->offset});
}

static void read_entries(struct reader *reader, struct section_bytes section)
{
    const unsigned char *identity = elf64_getehdr(elf_image_handle(reader->image))->e_ident;
    Elf_Data data = {.d_buf = section.bytes, .d_size = section.size};
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next = 0;; offset = next) {
        int result = dwarf_next_cfi(identity, &data, false, offset, &next, &entry);
        reader->is_damaged |= result < 0;
        if (result > 0 || next <= offset || next > section.size)
            return;
        if (result == 0 && dwarf_cfi_cie_p(&entry))
            add_common(reader, &entry.cie, offset, section.bytes + offset, next - offset);
        else if (result == 0)
            add_description(reader, &entry.fde, section.bytes + offset);
    }
}

static int compare_descriptions(const void *left, const void *right)
{
    const struct description *first = left;
    const struct description *second = right;
    return compare_numbers(first->range.start, second->range.start)
               ?: compare_numbers((uintptr_t)first->start, (uintptr_t)second->start);
}

/* An FDE starts with its length and the pointer to its CIE: 4 bytes each, or in 64-bit DWARF 12 and 8. */
static void write_description(struct text *section, const struct description *description)
{
    size_t head_size = description->fields - description->start;
    size_t pointer_size = head_size == 8 ? 4 : 8;
    text_append(section, description->start, head_size - pointer_size);
    text_append(section, &description->common_offset, pointer_size);
    text_append(section, description->fields, description->end - description->fields);
}

/* Functions that a linker has folded into one each keep their FDE. */
static void merge(struct reader *reader, struct debug_frame *out)
{
    qsort(reader->descriptions.items, reader->descriptions.count, sizeof(struct description), compare_descriptions);
    const struct frame_ranges *others = frame_ranges_of(reader->image);
    size_t next = 0;
    uint64_t reached = 0;
    VECTOR_EACH(description, &reader->descriptions) {
        if (description->range.start < reached)
            continue;
        reached = description->range.end;
        while (next < others->count && others->items[next].start < description->range.start)
            VECTOR_PUSH(out->arena, &out->ranges, others->items[next++]);
        VECTOR_PUSH(out->arena, &out->ranges, description->range);
        write_description(&reader->section, description);
    }
    while (next < others->count)
        VECTOR_PUSH(out->arena, &out->ranges, others->items[next++]);
}

static struct error *read_section(struct elf_image *image, const struct elf_image *source, struct debug_frame *out)
{
    SCOPED(free_reader) struct reader reader = {image};
    struct section_bytes old;
    TRY(debug_section_read(source, "frame", &reader.arena, &old));
    read_entries(&reader, old);
    if (reader.descriptions.count) {
        merge(&reader, out);
        struct dwarf_sections sections = {0};
        struct text *new = &reader.section;
        sections.of[SECTION_FRAME] =
            (struct section_bytes){arena_copy(out->arena, new->bytes, new->length), new->length};
        TRY(dwarf_sections_begin(&sections, out->arena, &out->dwarf));
        out->digest = hash_bytes(new->bytes, new->length) | 1;
    }
    return reader.is_damaged ? error_new(".debug_frame is damaged") : NULL;
}

static void take(struct elf_image *image, const struct elf_image *source, struct debug_frame *frame)
{
    frame->is_decided = true;
    struct error *error = read_section(image, source, frame);
    if (error)
        frame->problem = arena_format(frame->arena, "its %s", error->message);
    error_free(error);
}

/* Go's rules do not say where the frame pointer is saved, nor where a stack is switched. */
static void *begin_frame(struct elf_image *image, struct arena *arena)
{
    struct debug_frame *frame = ARENA_NEW(arena, struct debug_frame);
    frame->arena = arena;
    frame->is_decided = elf_image_is_go(image);
    if (!frame->is_decided && debug_section_exists(image, "frame"))
        take(image, image, frame);
    return frame;
}

static void end_frame(void *table)
{
    dwarf_sections_end(((struct debug_frame *)table)->dwarf);
}

static struct debug_frame *debug_frame_of(struct elf_image *image)
{
    static const struct elf_table kind = {begin_frame, end_frame};
    return elf_image_table(image, &kind);
}

const struct frame_ranges *unwind_ranges_of(struct elf_image *image)
{
    const struct debug_frame *frame = debug_frame_of(image);
    return frame->dwarf ? &frame->ranges : frame_ranges_of(image);
}

Dwarf_CFI *unwind_rules_at(struct elf_image *image, uint64_t address)
{
    Dwarf *dwarf = frame_range_at(image, address) ? NULL : debug_frame_of(image)->dwarf;
    return dwarf ? dwarf_getcfi(dwarf) : frame_rules_of(image);
}

bool debug_frame_is_wanted(struct elf_image *image)
{
    return !debug_frame_of(image)->is_decided;
}

void debug_frame_take(struct elf_image *image, const struct elf_image *debug_file)
{
    if (debug_frame_is_wanted(image))
        take(image, debug_file, debug_frame_of(image));
}

uint64_t debug_frame_digest(struct elf_image *image)
{
    return debug_frame_of(image)->digest;
}

const char *debug_frame_problem(struct elf_image *image)
{
    return debug_frame_of(image)->problem;
}
