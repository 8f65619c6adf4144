#include "image/dwarf/skeleton.h"

#include "image/dwarf/die.h"
#include "image/dwarf/encoding.h"

#include <dwarf.h>
#include <errno.h>
#include <stdio.h>

enum { ADDRESS_SIZE = 8, ABBREVIATION_CODE = 1 };

/* The made-up unit, as it is written. */
struct writer {
    struct skeleton old;
    const struct dwarf_sections *program;
    struct text abbreviation, values;
    struct text range_list; /* if it is to stand for the program's */
};

static const char *string_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(entry, name, &attribute));
}

bool skeleton_read(Dwarf_Die *unit, struct skeleton *out)
{
    *out = (struct skeleton){*unit, string_of(unit, DW_AT_dwo_name) ?: string_of(unit, DW_AT_GNU_dwo_name)};
    if (!out->file || dwarf_cu_info(unit->cu, &out->version, NULL, NULL, NULL, &out->id, NULL, &out->offset_size) != 0)
        return false;
    out->directory = string_of(unit, DW_AT_comp_dir);
    if (out->version < 5)
        out->id = die_number(unit, DW_AT_GNU_dwo_id);
    return true;
}

static void add_attribute(struct writer *writer, unsigned name, unsigned form, const void *value, size_t size)
{
    encode_leb128(&writer->abbreviation, name);
    encode_leb128(&writer->abbreviation, form);
    text_append(&writer->values, value, size);
}

static void add_string(struct writer *writer, unsigned name, const char *string)
{
    if (string)
        add_attribute(writer, name, DW_FORM_string, string, strlen(string) + 1);
}

/* For an attribute that points into a section. */
static void copy_offset(struct writer *writer, unsigned name)
{
    Dwarf_Attribute attribute;
    if (!dwarf_attr(&writer->old.entry, name, &attribute))
        return;
    const struct section_bytes *units = &writer->program->of[SECTION_INFO];
    struct cursor value = cursor_over(units->bytes, units->size);
    cursor_take(&value, (uintptr_t)attribute.valp - (uintptr_t)units->bytes);
    if (attribute.form == DW_FORM_rnglistx)
        cursor_leb128(&value);
    else if (attribute.form == DW_FORM_sec_offset)
        cursor_take(&value, writer->old.offset_size);
    else if (attribute.form == DW_FORM_data4 || attribute.form == DW_FORM_data8)
        cursor_take(&value, attribute.form == DW_FORM_data4 ? 4 : 8);
    else
        return;
    if (!value.failed)
        add_attribute(writer, name, attribute.form, attribute.valp, value.next - attribute.valp);
}

/* Asked for the ranges of a whole split unit, libdw 0.188 takes the skeleton's offset into the lists of the .dwo. So
 * both get the skeleton's list, at the offset where those of the .dwo end. */
static void add_ranges(struct writer *writer, uint64_t offset)
{
    if (writer->old.version < 5 || !offset || !dwarf_hasattr(&writer->old.entry, DW_AT_ranges)) {
        copy_offset(writer, DW_AT_ranges);
        copy_offset(writer, DW_AT_rnglists_base);
        copy_offset(writer, DW_AT_GNU_ranges_base);
        return;
    }
    add_attribute(writer, DW_AT_ranges, DW_FORM_sec_offset, &offset, writer->old.offset_size);
    Dwarf_Addr base = 0;
    Dwarf_Addr range[2];
    for (ptrdiff_t next = 0; (next = dwarf_ranges(&writer->old.entry, next, &base, range, range + 1)) > 0;) {
        encode_integer(&writer->range_list, DW_RLE_start_end, 1);
        text_append(&writer->range_list, range, sizeof range);
    }
    encode_integer(&writer->range_list, DW_RLE_end_of_list, 1);
}

static void add_attributes(struct writer *writer, int descriptor)
{
    struct skeleton *old = &writer->old;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    add_string(writer, old->version < 5 ? DW_AT_GNU_dwo_name : DW_AT_dwo_name, path);
    add_string(writer, DW_AT_comp_dir, old->directory);
    if (old->version < 5)
        add_attribute(writer, DW_AT_GNU_dwo_id, DW_FORM_data8, &old->id, sizeof old->id);
    Dwarf_Addr address = 0;
    if (dwarf_lowpc(&old->entry, &address) == 0)
        add_attribute(writer, DW_AT_low_pc, DW_FORM_addr, &address, ADDRESS_SIZE);
    if (dwarf_highpc(&old->entry, &address) == 0)
        add_attribute(writer, DW_AT_high_pc, DW_FORM_addr, &address, ADDRESS_SIZE);
    copy_offset(writer, DW_AT_stmt_list);
    copy_offset(writer, DW_AT_addr_base);
    copy_offset(writer, DW_AT_GNU_addr_base);
    text_repeat(&writer->abbreviation, 0, 3); /* the end of the attributes, and of the table */
}

static struct section_bytes keep(const struct text *text, struct arena *arena)
{
    return (struct section_bytes){arena_copy(arena, text->bytes, text->length), text->length};
}

static struct section_bytes write_unit(const struct writer *writer, struct arena *arena)
{
    const struct skeleton *old = &writer->old;
    SCOPED(text_free) struct text unit = {0};
    if (old->offset_size == 8)
        encode_integer(&unit, DWARF3_LENGTH_64_BIT, 4);
    encode_integer(&unit, 0, old->offset_size);
    size_t start = unit.length;
    encode_integer(&unit, old->version, 2);
    if (old->version >= 5)
        text_append(&unit, (uint8_t[]){DW_UT_skeleton, ADDRESS_SIZE}, 2);
    encode_integer(&unit, 0, old->offset_size); /* where its abbreviation is */
    if (old->version >= 5)
        encode_integer(&unit, old->id, sizeof old->id);
    else
        encode_integer(&unit, ADDRESS_SIZE, 1);
    encode_leb128(&unit, ABBREVIATION_CODE);
    text_append(&unit, writer->values.bytes, writer->values.length);
    uint64_t length = unit.length - start;
    memcpy(unit.bytes + start - old->offset_size, &length, old->offset_size);
    return keep(&unit, arena);
}

static void free_writer(struct writer *writer)
{
    text_free(&writer->abbreviation);
    text_free(&writer->values);
    text_free(&writer->range_list);
}

/* This is where libdw opens the copy, and compares the ids. It maps the file, and needs the descriptor no longer. */
static struct error *link_split_unit(struct joined_unit *joined)
{
    Dwarf_CU *unit = NULL;
    if (dwarf_get_units(joined->dwarf, NULL, &unit, NULL, NULL, &joined->skeleton, &joined->entry) != 0 ||
        !joined->entry.addr)
        return error_numbered(ESTALE, error_new("it does not have the unit"));
    dwarf_new_oom_handler(dwarf_cu_getdwarf(joined->entry.cu), (Dwarf_OOM)memory_exhausted);
    /* Without this, dwarf_decl_file() of libdw 0.188 fails an assertion in a split unit. */
    dwarf_getsrcfiles(&joined->entry, &(Dwarf_Files *){NULL}, NULL);
    return dwarf_tag(&joined->entry) == DW_TAG_compile_unit ? NULL : error_new("its unit is damaged");
}

struct error *skeleton_join(const struct skeleton *skeleton, const struct dwarf_sections *program,
                            struct split_copy *split, struct arena *arena, struct joined_unit *out)
{
    SCOPED(free_writer) struct writer writer = {*skeleton, program};
    encode_leb128(&writer.abbreviation, ABBREVIATION_CODE);
    encode_leb128(&writer.abbreviation, skeleton->version < 5 ? DW_TAG_compile_unit : DW_TAG_skeleton_unit);
    encode_integer(&writer.abbreviation, DW_CHILDREN_no, 1);
    add_ranges(&writer, split->lists_size);
    add_attributes(&writer, split->descriptor);

    struct dwarf_sections made = *program;
    const struct text *list = &writer.range_list;
    if (list->length) {
        TRY(split_copy_add_range_list(split, list->bytes, list->length));
        uint8_t *lists = ARENA_ARRAY(arena, uint8_t, split->lists_size);
        memcpy(lists + split->lists_size - list->length, list->bytes, list->length);
        made.of[SECTION_RNGLISTS] = (struct section_bytes){lists, split->lists_size};
    }
    made.of[SECTION_INFO] = write_unit(&writer, arena);
    made.of[SECTION_ABBREV] = keep(&writer.abbreviation, arena);
    made.of[SECTION_TYPES] = made.of[SECTION_ARANGES] = (struct section_bytes){0};

    struct joined_unit joined = {0};
    TRY(dwarf_sections_begin(&made, arena, &joined.dwarf));
    struct error *error = link_split_unit(&joined);
    if (error)
        dwarf_sections_end(joined.dwarf);
    else
        *out = joined;
    return error;
}
