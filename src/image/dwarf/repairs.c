#include "image/dwarf/repairs.h"

#include "base/table.h"
#include "image/dwarf/encoding.h"

#include <dwarf.h>

void repair_dropped_lines(struct dwarf_sections *sections)
{
    static const uint8_t set_zero[3 + sizeof(uint64_t)] = {0, 1 + sizeof(uint64_t), DW_LNE_set_address};
    const struct section_bytes *lines = &sections->of[SECTION_LINE];
    uint8_t *end = lines->bytes + lines->size;
    for (uint8_t *at = lines->bytes; (at = memmem(at, end - at, set_zero, sizeof set_zero)); at += sizeof set_zero)
        at[sizeof set_zero - 1] = 0x80;
}

struct tables {
    struct section_bytes old;
    struct text new;
    struct table offsets; /* from old to new */
    struct arena arena;
};

/* A table grows by less than its size, so more growth means that they overlap. */
static bool move_tables(struct tables *tables, const struct section_bytes *section)
{
    struct unit_header header;
    struct cursor units = cursor_over(section->bytes, section->size);
    for (uint8_t *unit = section->bytes; unit_header_read(&units, &header); unit += header.size) {
        void **offset = table_slot(&tables->offsets, &tables->arena, &header.abbreviations, sizeof(uint64_t));
        if (!*offset) {
            *offset = arena_copy(&tables->arena, &tables->new.length, sizeof tables->new.length);
            struct cursor table = cursor_over(tables->old.bytes, tables->old.size);
            cursor_take(&table, header.abbreviations);
            if (!abbreviations_copy(table, 0, &tables->new) || tables->new.length > 2 * tables->old.size)
                return false;
        }
        memcpy(unit + header.abbreviations_at, *offset, header.offset_size);
    }
    return true;
}

struct error *repair_forms(struct dwarf_sections *sections, struct arena *arena)
{
    struct tables tables = {sections->of[SECTION_ABBREV]};
    bool is_sound =
        move_tables(&tables, &sections->of[SECTION_INFO]) && move_tables(&tables, &sections->of[SECTION_TYPES]);
    sections->of[SECTION_ABBREV] =
        (struct section_bytes){arena_copy(arena, tables.new.bytes, tables.new.length), tables.new.length};
    text_free(&tables.new);
    arena_free(&tables.arena);
    return is_sound ? NULL : error_new(".debug_abbrev is damaged");
}
