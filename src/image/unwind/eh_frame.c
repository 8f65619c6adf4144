#include "image/unwind/eh_frame.h"

#include "base/cursor.h"
#include "base/order.h"
#include "base/table.h"
#include "image/dwarf/expression.h"
#include "image/unwind/eh_frame_check.h"
#include "image/unwind/frame_entries.h"
#include "machine/stack_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { SHORTEST_ENTRY = 16 };

struct frames {
    struct frame_ranges ranges;
    uint64_t covered; /* in bytes of code */
    Dwarf_CFI *rules;
};

/* Returns whether the rules are safe to give to libdw. */
static bool read_ranges(struct elf_image *image, Elf_Data *data, uint64_t address, struct arena *arena,
                        struct frame_ranges *ranges)
{
    const unsigned char *identity = elf64_getehdr(elf_image_handle(image))->e_ident;
    SCOPED(arena_free) struct arena temporary = {0};
    struct table commons = {0};
    /* Each has room for the most that there can be, and takes memory only for what there is. */
    size_t most = data->d_size / SHORTEST_ENTRY + 1;
    struct checked_entries checked = {ARENA_ARRAY(&temporary, uint64_t, most), 0, most};
    *ranges = (struct frame_ranges){ARENA_ARRAY(arena, struct frame_range, most), 0, most};
    bool is_bounded = true;
    Dwarf_CFI_Entry entry;
    Dwarf_Off offset = 0;
    Dwarf_Off next = 0;
    for (; dwarf_next_cfi(identity, data, true, offset, &next, &entry) == 0; offset = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            *table_slot(&commons, &temporary, &offset, sizeof offset) = common_entry_read(&entry.cie, &temporary);
            continue;
        }
        const struct common_entry *common = table_find(&commons, &entry.fde.CIE_pointer, sizeof offset);
        is_bounded = is_bounded && common && frame_entry_is_bounded(&entry.fde, common);
        VECTOR_PUSH(&temporary, &checked, address + offset);
        struct frame_range range;
        if (!common ||
            !frame_entry_range(&entry.fde, common, address + (entry.fde.start - (uint8_t *)data->d_buf), &range))
            continue;
        if (ranges->count)
            ranges->items[ranges->count - 1].next_start = range.start;
        VECTOR_PUSH(arena, ranges, range);
    }
    /* libdw would read on past a damaged entry. */
    return is_bounded && dwarf_next_cfi(identity, data, true, offset, &next, &entry) > 0 &&
           frame_index_is_sound(image, &checked);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct frame_range *first = left;
    const struct frame_range *second = right;
    return compare_numbers(first->start, second->start);
}

static bool are_in_order(const struct frame_ranges *ranges)
{
    for (size_t index = 1; index < ranges->count; index++)
        if (ranges->items[index].start < ranges->items[index - 1].start)
            return false;
    return true;
}

static void *read_frames(struct elf_image *image, struct arena *arena)
{
    struct frames *frames = ARENA_NEW(arena, struct frames);
    GElf_Shdr header;
    Elf_Scn *section = elf_image_named_section(image, ".eh_frame", &header);
    Elf_Data *data = elf_section_data(section);
    if (!data || !data->d_buf)
        return frames;
    bool is_bounded = read_ranges(image, data, header.sh_addr, arena, &frames->ranges);
    VECTOR_EACH(range, &frames->ranges)
        frames->covered += range->end - range->start;
    if (frames->ranges.count) {
        if (!are_in_order(&frames->ranges))
            SORT_BY(frames->ranges.items, frames->ranges.count, start, compare_ranges);
        frames->rules = is_bounded ? dwarf_getcfi_elf(elf_image_handle(image)) : NULL;
    }
    return frames;
}

static void release_frames(void *table)
{
    dwarf_cfi_end(((struct frames *)table)->rules);
}

static const struct elf_table frames_kind = {read_frames, release_frames};

const struct frame_ranges *frame_ranges_of(struct elf_image *image)
{
    return &((struct frames *)elf_image_table(image, &frames_kind))->ranges;
}

Dwarf_CFI *frame_rules_of(struct elf_image *image)
{
    return ((struct frames *)elf_image_table(image, &frames_kind))->rules;
}

bool frames_are_partial(struct elf_image *image)
{
    return elf_image_entry(image) && !frame_range_at(image, elf_image_entry(image));
}

bool eh_frame_is_scant(struct elf_image *image)
{
    enum { START_FILES = 256 }; /* the code that gcc adds to each file, without rules */
    const struct frames *frames = elf_image_table(image, &frames_kind);
    GElf_Shdr text;
    return elf_image_named_section(image, ".text", &text) && text.sh_size > 2 * frames->covered + START_FILES;
}

/* Where rules come from the code too, only the same file will do. */
static void *read_digest(struct elf_image *image, struct arena *arena)
{
    GElf_Shdr header = {0};
    Elf_Scn *section = elf_image_named_section(image, ".eh_frame", &header);
    const Elf_Data *data = elf_section_data(section);
    const struct segments *segments = elf_image_segments(image);
    struct stat file = {0};
    if (frames_are_partial(image))
        fstat(elf_image_descriptor(image), &file);
    const uint64_t parts[] = {data && data->d_buf ? hash_bytes(data->d_buf, data->d_size) : 0,
                              header.sh_addr,
                              segments->count ? segments->items[0].address : 0,
                              file.st_dev,
                              file.st_ino,
                              file.st_ctim.tv_sec,
                              file.st_ctim.tv_nsec};
    uint64_t digest = hash_bytes(parts, sizeof parts);
    return arena_copy(arena, &digest, sizeof digest);
}

uint64_t frames_digest(struct elf_image *image)
{
    static const struct elf_table kind = {read_digest};
    return *(uint64_t *)elf_image_table(image, &kind);
}

static int compare_with_range(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct frame_range *range = item;
    return (address >= range->end) - (address < range->start);
}

const struct frame_range *frame_range_at(struct elf_image *image, uint64_t address)
{
    const struct frame_ranges *ranges = frame_ranges_of(image);
    if (!ranges->count)
        return NULL;
    return bsearch(&address, ranges->items, ranges->count, sizeof *ranges->items, compare_with_range);
}

/* The address of the FDE that .eh_frame_hdr gives for the last function at or before `address`, or 0. */
static uint64_t search_index(struct elf_image *image, uint64_t address)
{
    GElf_Shdr header;
    const Elf_Data *data = elf_section_data(elf_image_named_section(image, ".eh_frame_hdr", &header));
    if (!data || !data->d_buf)
        return 0;
    struct cursor index = cursor_over(data->d_buf, data->d_size);
    const uint8_t *head = cursor_take(&index, 8);
    uint64_t count = cursor_integer(&index, 4);
    int32_t row[2]; /* a function and its FDE, from the start of the index */
    const uint8_t *rows = cursor_take(&index, count * sizeof row);
    if (index.failed || head[1] != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) || head[2] != DW_EH_PE_udata4 ||
        head[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return 0;
    uint64_t found = 0;
    for (uint64_t low = 0, high = count; low < high;) {
        uint64_t middle = (low + high) / 2;
        memcpy(row, rows + middle * sizeof row, sizeof row);
        if (header.sh_addr + row[0] <= address) {
            found = header.sh_addr + row[1];
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

/* Reads the FDE that is loaded at `address`. */
static bool read_one_range(struct elf_image *image, uint64_t address, struct frame_range *out)
{
    const unsigned char *identity = elf64_getehdr(elf_image_handle(image))->e_ident;
    GElf_Shdr header;
    Elf_Data *data = elf_section_data(elf_image_named_section(image, ".eh_frame", &header));
    Dwarf_CFI_Entry entry;
    Dwarf_CFI_Entry parent;
    Dwarf_Off next = 0;
    if (!data || !data->d_buf || address - header.sh_addr >= data->d_size ||
        dwarf_next_cfi(identity, data, true, address - header.sh_addr, &next, &entry) != 0 || dwarf_cfi_cie_p(&entry) ||
        entry.fde.CIE_pointer >= data->d_size ||
        dwarf_next_cfi(identity, data, true, entry.fde.CIE_pointer, &next, &parent) != 0 || !dwarf_cfi_cie_p(&parent))
        return false;
    SCOPED(arena_free) struct arena temporary = {0};
    const struct common_entry *common = common_entry_read(&parent.cie, &temporary);
    return common &&
           frame_entry_range(&entry.fde, common, header.sh_addr + (entry.fde.start - (uint8_t *)data->d_buf), out);
}

bool frame_range_look_up(struct elf_image *image, uint64_t address, struct frame_range *out)
{
    uint64_t entry = search_index(image, address);
    if (entry && read_one_range(image, entry, out) && compare_with_range(&address, out) == 0)
        return true;
    const struct frame_range *range = frame_range_at(image, address);
    if (range)
        *out = *range;
    return range;
}

bool frame_is_built(struct elf_image *image, uint64_t address)
{
    const struct frames *frames = elf_image_table(image, &frames_kind);
    SCOPED(memory_release) Dwarf_Frame *frame = NULL;
    Dwarf_Op *rule = NULL;
    size_t length = 0;
    if (dwarf_cfi_addrframe(frames->rules, address, &frame) != 0 || dwarf_frame_cfa(frame, &rule, &length) != 0 ||
        length == 0)
        return false;
    return length != 1 || rule->atom != DW_OP_bregx || rule->number != DWARF_SP || rule->number2 != ENTRY_SP_TO_CFA;
}

bool frame_is_outermost(struct elf_image *image, uint64_t address)
{
    SCOPED(memory_release) Dwarf_Frame *frame = NULL;
    Dwarf_Op room[3];
    Dwarf_Op *rule = NULL;
    size_t length = 0;
    return dwarf_cfi_addrframe(frame_rules_of(image), address, &frame) == 0 &&
           dwarf_frame_register(frame, DWARF_PC, room, &rule, &length) == 0 && length == 0;
}
