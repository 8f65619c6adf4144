#include "image/unwind/eh_frame_check.h"

#include "base/order.h"

#include <dwarf.h>

enum { MOST_REGISTERS = 256, MOST_STATES = 64, PRIMARY_MASK = 0xc0 };

/* A letter for each operand: a register, a number, a block with its length, an address, or a size in bytes. libdw stops
 * at an instruction that is not here. */
static const char *const operands[DW_CFA_high_user + 1] = {
    [DW_CFA_nop] = "",
    [DW_CFA_set_loc] = "a",
    [DW_CFA_advance_loc1] = "1",
    [DW_CFA_advance_loc2] = "2",
    [DW_CFA_advance_loc4] = "4",
    [DW_CFA_offset_extended] = "rn",
    [DW_CFA_restore_extended] = "r",
    [DW_CFA_undefined] = "r",
    [DW_CFA_same_value] = "r",
    [DW_CFA_register] = "rr",
    [DW_CFA_remember_state] = "",
    [DW_CFA_restore_state] = "",
    [DW_CFA_def_cfa] = "rn",
    [DW_CFA_def_cfa_register] = "r",
    [DW_CFA_def_cfa_offset] = "n",
    [DW_CFA_def_cfa_expression] = "b",
    [DW_CFA_expression] = "rb",
    [DW_CFA_offset_extended_sf] = "rn",
    [DW_CFA_def_cfa_sf] = "rn",
    [DW_CFA_def_cfa_offset_sf] = "n",
    [DW_CFA_val_offset] = "rn",
    [DW_CFA_val_offset_sf] = "rn",
    [DW_CFA_val_expression] = "rb",
    [DW_CFA_MIPS_advance_loc8] = "8",
    [DW_CFA_GNU_window_save] = "",
    [DW_CFA_GNU_args_size] = "n",
    [DW_CFA_GNU_negative_offset_extended] = "rn",
};

static void pass_operand(struct cursor *program, char kind, size_t address_size)
{
    if (kind == 'r')
        program->failed |= cursor_leb128(program) >= MOST_REGISTERS;
    else if (kind == 'n')
        cursor_leb128(program);
    else
        cursor_take(program, kind == 'b' ? cursor_leb128(program) : kind == 'a' ? address_size : (size_t)(kind - '0'));
}

bool frame_program_is_bounded(struct cursor program, size_t address_size)
{
    for (int states = 0; program.left && !program.failed;) {
        uint8_t code = cursor_integer(&program, 1);
        const char *kinds = (code & PRIMARY_MASK) == DW_CFA_offset ? "n" : code & PRIMARY_MASK ? "" : operands[code];
        if (!kinds)
            break;
        while (*kinds)
            pass_operand(&program, *kinds++, address_size);
        states += (code == DW_CFA_remember_state) - (code == DW_CFA_restore_state && states);
        program.failed |= states > MOST_STATES;
    }
    return !program.failed;
}

/* In the one form that linkers write: a version and three encodings, where .eh_frame is, and perhaps a table. */
static bool index_is_sound(struct cursor index, uint64_t address, const struct checked_entries *checked)
{
    const uint8_t *head = cursor_take(&index, 8);
    if (!head || head[2] == DW_EH_PE_omit)
        return true;
    bool is_sound = head[1] == (DW_EH_PE_pcrel | DW_EH_PE_sdata4) && head[2] == DW_EH_PE_udata4 &&
                    head[3] == (DW_EH_PE_datarel | DW_EH_PE_sdata4);
    for (uint64_t left = cursor_integer(&index, 4); is_sound && left; left--) {
        uint64_t entry = address + (int32_t)(cursor_integer(&index, 8) >> 32);
        size_t count = count_keys_up_to(checked->items, checked->count, sizeof entry, 0, entry);
        is_sound = !index.failed && count && checked->items[count - 1] == entry;
    }
    return is_sound;
}

bool frame_index_is_sound(const struct elf_image *image, const struct checked_entries *checked)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_image_next_named(image, section, ".eh_frame_hdr", &header));) {
        const Elf_Data *data = elf_section_data(section);
        if (data && data->d_buf && !index_is_sound(cursor_over(data->d_buf, data->d_size), header.sh_addr, checked))
            return false;
    }
    return true;
}
