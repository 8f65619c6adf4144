#include "image/unwind/frame_entries.h"

#include "base/text.h"
#include "image/unwind/eh_frame_check.h"

#include <dwarf.h>

enum { ENCODING_FORMAT = 0x0f, ENCODING_BASE = 0x70 };

/* Reads a value in one of the fixed-size formats, which are all that linkers leave. */
static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & ENCODING_FORMAT) {
    case DW_EH_PE_udata4:
        return cursor_integer(cursor, 4);
    case DW_EH_PE_sdata4:
        return (int32_t)cursor_integer(cursor, 4);
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_integer(cursor, 8);
    default:
        cursor->failed = true;
        return 0;
    }
}

static size_t address_size_of(const struct common_entry *common)
{
    uint8_t format = common->address_encoding & ENCODING_FORMAT;
    return format == DW_EH_PE_udata4 || format == DW_EH_PE_sdata4 ? 4 : 8;
}

struct common_entry *common_entry_read(const Dwarf_CIE *cie, struct arena *arena)
{
    struct common_entry *common = ARENA_NEW(arena, struct common_entry);
    struct cursor data = cursor_over(cie->augmentation_data, cie->augmentation_data_size);
    for (const char *letter = cie->augmentation; *letter; letter++) {
        if (*letter == 'R')
            common->address_encoding = cursor_integer(&data, 1);
        else if (*letter == 'P')
            read_encoded(&data, cursor_integer(&data, 1));
        else if (*letter == 'L')
            common->has_landing_pads = cursor_integer(&data, 1) != DW_EH_PE_omit;
        else if (*letter == 'S')
            common->is_signal_frame = true;
    }
    common->is_bounded = frame_program_is_bounded(
        cursor_over(cie->initial_instructions, cie->initial_instructions_end - cie->initial_instructions),
        address_size_of(common));
    common->has_augmentation = cie->augmentation[0] == 'z';
    bool is_known = common->has_augmentation || !cie->augmentation[0] || string_equals(cie->augmentation, "S");
    return is_known && !data.failed ? common : NULL;
}

bool frame_entry_range(const Dwarf_FDE *fde, const struct common_entry *common, uint64_t address,
                       struct frame_range *out)
{
    struct cursor cursor = cursor_over(fde->start, fde->end - fde->start);
    uint8_t base = common->address_encoding & ENCODING_BASE;
    uint64_t start = read_encoded(&cursor, common->address_encoding) + (base == DW_EH_PE_pcrel ? address : 0);
    uint64_t end = start + read_encoded(&cursor, common->address_encoding);
    *out = (struct frame_range){start, end, 0, common->has_landing_pads, common->is_signal_frame};
    return !cursor.failed && start < end && (base == DW_EH_PE_pcrel || base == DW_EH_PE_absptr);
}

bool frame_entry_is_bounded(const Dwarf_FDE *fde, const struct common_entry *common)
{
    struct cursor cursor = cursor_over(fde->start, fde->end - fde->start);
    read_encoded(&cursor, common->address_encoding);
    read_encoded(&cursor, common->address_encoding);
    if (common->has_augmentation)
        cursor_take(&cursor, cursor_leb128(&cursor));
    return common->is_bounded && frame_program_is_bounded(cursor, address_size_of(common));
}
