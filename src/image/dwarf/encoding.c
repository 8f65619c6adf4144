#include "image/dwarf/encoding.h"

#include <dwarf.h>

void encode_integer(struct text *out, uint64_t value, size_t size)
{
    text_append(out, &value, size);
}

void encode_leb128(struct text *out, uint64_t value)
{
    for (; value >= 0x40; value >>= 7)
        encode_integer(out, value | 0x80, 1);
    encode_integer(out, value, 1);
}

bool unit_header_read(struct cursor *units, struct unit_header *out)
{
    const uint8_t *start = units->next;
    uint64_t length = cursor_integer(units, 4);
    *out = (struct unit_header){.offset_size = length == DWARF3_LENGTH_64_BIT ? 8 : 4};
    if (out->offset_size == 8)
        length = cursor_integer(units, 8);
    struct cursor unit = cursor_over(cursor_take(units, length), length);
    if (units->failed)
        return false;
    out->size = units->next - start;
    out->version = cursor_integer(&unit, 2);
    if (out->version >= 5)
        cursor_take(&unit, 2); /* the unit's type, and the size of an address */
    out->abbreviations_at = out->size - unit.left;
    out->abbreviations = cursor_integer(&unit, out->offset_size);
    return !unit.failed;
}

static uint64_t copy_leb128(struct cursor *table, struct text *out)
{
    const uint8_t *start = table->next;
    uint64_t value = cursor_leb128(table);
    if (!table->failed)
        text_append(out, start, table->next - start);
    return value;
}

static uint64_t form_for_libdw(uint64_t name, uint64_t form)
{
    if (name == DW_AT_ranges && form == DW_FORM_data4)
        return DW_FORM_sec_offset;
    return form == DW_FORM_ref_sup4 ? DW_FORM_GNU_ref_alt : form;
}

static void copy_attributes(struct cursor *table, struct text *out)
{
    for (uint64_t name = 1, form = 1; name || form;) {
        name = copy_leb128(table, out);
        form = cursor_leb128(table);
        encode_leb128(out, form_for_libdw(name, form));
        if (form == DW_FORM_implicit_const)
            copy_leb128(table, out);
    }
}

bool abbreviations_copy(struct cursor table, uint64_t strings_base, struct text *out)
{
    while (copy_leb128(&table, out)) {
        uint64_t tag = copy_leb128(&table, out);
        encode_integer(out, cursor_integer(&table, 1), 1);
        if (strings_base && (tag == DW_TAG_compile_unit || tag == DW_TAG_type_unit)) {
            encode_leb128(out, DW_AT_str_offsets_base);
            encode_leb128(out, DW_FORM_implicit_const);
            encode_leb128(out, strings_base);
        }
        copy_attributes(&table, out);
    }
    return !table.failed;
}
