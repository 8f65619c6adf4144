/* An index is a hash table from a unit's id to a row. A row has the offset and size of the unit's part of each section,
 * and offsets within the unit count from those parts. Only the strings are common to all. */
#include "image/dwarf/package.h"

#include "base/table.h"
#include "image/dwarf/encoding.h"

/* No unit needs much more than the whole package, unless its parts overlap. */
enum { MOST_COLUMNS = 8, MOST_GROWTH = 4, MOST_COLLISIONS = 256 };

/* The numbers by which a column names its section, in GNU's version 2 and in DWARF 5. 0 for none. */
static const uint32_t column_numbers[SPLIT_SECTIONS][2] = {
    [SECTION_INFO] = {1, 1},        [SECTION_TYPES] = {2, 0},    [SECTION_ABBREV] = {3, 3},   [SECTION_LOC] = {5, 0},
    [SECTION_STR_OFFSETS] = {6, 6}, [SECTION_LOCLISTS] = {0, 5}, [SECTION_RNGLISTS] = {0, 8},
};

struct unit_index {
    uint64_t version, columns, rows, slots;
    const uint8_t *ids, *slot_rows, *column_sections, *offsets, *sizes;
};

struct package {
    struct unit_index units, types;
    struct lazy_section sections[SPLIT_SECTIONS];
    uint64_t size;
};

struct extraction {
    struct package *package;
    struct text sections[SPLIT_SECTIONS];
    struct table strings;       /* from the package's offset to ours */
    struct table abbreviations; /* from a .dwo's parts of the package to our table's offset */
    struct table seen_types;
    struct {
        VECTOR_OF(uint32_t);
    } type_rows;
    struct arena arena;
};

static struct error *read_index(const struct elf_image *image, const char *name, struct arena *arena,
                                struct unit_index *out)
{
    struct section_bytes section;
    TRY(debug_section_read(image, name, arena, &section));
    if (!section.size)
        return NULL;
    struct cursor cursor = cursor_over(section.bytes, section.size);
    out->version = cursor_integer(&cursor, 4);
    if (out->version != 2 && out->version != 5)
        return error_new(".debug_%s is of an unknown version, %u", name, (unsigned)out->version);
    out->columns = cursor_integer(&cursor, 4);
    out->rows = cursor_integer(&cursor, 4);
    out->slots = cursor_integer(&cursor, 4);
    if (!out->slots)
        return NULL;
    cursor.failed |= out->columns > MOST_COLUMNS || out->slots & (out->slots - 1);
    out->ids = cursor_take(&cursor, out->slots * 8);
    out->slot_rows = cursor_take(&cursor, out->slots * 4);
    out->column_sections = cursor_take(&cursor, out->columns * 4);
    out->offsets = cursor_take(&cursor, out->rows * out->columns * 4);
    out->sizes = cursor_take(&cursor, out->rows * out->columns * 4);
    return cursor.failed ? error_new(".debug_%s is damaged", name) : NULL;
}

struct error *package_open(const struct elf_image *image, struct arena *arena, struct package **out)
{
    struct package *package = ARENA_NEW(arena, struct package);
    TRY(read_index(image, "cu_index", arena, &package->units));
    TRY(read_index(image, "tu_index", arena, &package->types));
    if (!package->units.slots)
        return error_new("it lists no units");
    for (int section = 0; section < SPLIT_SECTIONS; section++) {
        TRY(lazy_section_open(image, dwarf_section_name(section, true), arena, &package->sections[section]));
        package->size += package->sections[section].whole.size;
    }
    *out = package;
    return NULL;
}

static uint64_t number_at(const uint8_t *numbers, uint64_t index, size_t size)
{
    uint64_t number = 0;
    memcpy(&number, numbers + index * size, size);
    return number;
}

/* Rows count from 1. Gives 0 for none. */
static uint32_t find_row(const struct unit_index *index, uint64_t id)
{
    uint64_t slot = id;
    for (unsigned tries = 0; tries < smaller(index->slots, MOST_COLLISIONS); tries++, slot += id >> 32 | 1) {
        slot &= index->slots - 1;
        uint32_t row = number_at(index->slot_rows, slot, 4);
        if (!row || number_at(index->ids, slot, 8) == id)
            return row <= index->rows ? row : 0;
    }
    return 0;
}

bool package_has_unit(const struct package *package, uint64_t id)
{
    return find_row(&package->units, id);
}

/* Empty if the unit has no such part, and failed if it is out of bounds. */
static struct cursor part_of(struct package *package, const struct unit_index *index, uint32_t row,
                             enum dwarf_section section)
{
    uint32_t wanted = column_numbers[section][index->version == 5];
    for (uint64_t column = 0; wanted && column < index->columns; column++) {
        if (number_at(index->column_sections, column, 4) != wanted)
            continue;
        uint64_t cell = (row - 1) * index->columns + column;
        uint64_t size = number_at(index->sizes, cell, 4);
        const uint8_t *bytes = lazy_section_part(&package->sections[section], number_at(index->offsets, cell, 4), size);
        return bytes ? cursor_over(bytes, size) : (struct cursor){.failed = true};
    }
    return cursor_over("", 0);
}

static bool is_too_large(const struct extraction *extraction)
{
    uint64_t size = 0;
    for (int section = 0; section < SPLIT_SECTIONS; section++)
        size += extraction->sections[section].length;
    return size > MOST_GROWTH * extraction->package->size;
}

/* libdw needs the strings in the unit's own file, and a copy of them all for each unit would be far too much. */
static bool copy_strings(struct extraction *extraction, struct cursor offsets, size_t offset_size)
{
    struct text *strings = &extraction->sections[SECTION_STR];
    while (offsets.left >= offset_size) {
        uint64_t offset = cursor_integer(&offsets, offset_size);
        void **ours = table_slot(&extraction->strings, &extraction->arena, &offset, sizeof offset);
        if (!*ours) {
            const char *string = lazy_section_string(&extraction->package->sections[SECTION_STR], offset);
            if (!string || is_too_large(extraction))
                return false;
            *ours = arena_copy(&extraction->arena, &strings->length, sizeof strings->length);
            text_append(strings, string, strlen(string) + 1);
        }
        text_append(&extraction->sections[SECTION_STR_OFFSETS], *ours, offset_size);
    }
    return !offsets.failed;
}

/* Copies the string offsets and abbreviations of the .dwo that a unit came from. Gives where the latter are, or NULL.
 */
static const size_t *copy_tables(struct extraction *extraction, const struct unit_index *index, uint32_t row,
                                 const struct unit_header *header)
{
    struct cursor table = part_of(extraction->package, index, row, SECTION_ABBREV);
    struct cursor offsets = part_of(extraction->package, index, row, SECTION_STR_OFFSETS);
    cursor_take(&table, header->abbreviations);
    const void *key[] = {table.next, offsets.next};
    void **start = table_slot(&extraction->abbreviations, &extraction->arena, key, sizeof key);
    if (*start)
        return *start;
    struct text *abbreviations = &extraction->sections[SECTION_ABBREV];
    *start = arena_copy(&extraction->arena, &abbreviations->length, sizeof abbreviations->length);

    struct text *our_offsets = &extraction->sections[SECTION_STR_OFFSETS];
    size_t head_size = header->version >= 5 && offsets.left ? 2 * header->offset_size : 0;
    const void *head = cursor_take(&offsets, head_size);
    if (head)
        text_append(our_offsets, head, head_size);
    bool is_sound = abbreviations_copy(table, our_offsets->length, abbreviations) &&
                    copy_strings(extraction, offsets, header->offset_size);
    return is_sound ? *start : NULL;
}

/* A signature is a 64-bit hash, so the bytes can be searched without knowing their forms. */
static void find_types(struct extraction *extraction, struct cursor unit)
{
    const struct unit_index *types = &extraction->package->types;
    for (size_t at = 0; types->slots && at + sizeof(uint64_t) <= unit.left; at++) {
        uint32_t row = find_row(types, number_at(unit.next + at, 0, sizeof(uint64_t)));
        void **seen = row ? table_slot(&extraction->seen_types, &extraction->arena, &row, sizeof row) : NULL;
        if (seen && !*seen) {
            *seen = extraction;
            VECTOR_PUSH(&extraction->arena, &extraction->type_rows, row);
        }
    }
}

static bool copy_unit(struct extraction *extraction, const struct unit_index *index, uint32_t row,
                      enum dwarf_section section)
{
    struct cursor unit = part_of(extraction->package, index, row, section);
    struct cursor rest = unit;
    struct unit_header header;
    const size_t *table = unit_header_read(&rest, &header) ? copy_tables(extraction, index, row, &header) : NULL;
    if (!table || !unit.next || is_too_large(extraction))
        return false;
    struct text *out = &extraction->sections[section];
    text_append(out, unit.next, header.size);
    memcpy(out->bytes + out->length - header.size + header.abbreviations_at, table, header.offset_size);
    find_types(extraction, cursor_over(unit.next, header.size));
    return true;
}

static bool extract(struct extraction *extraction, uint32_t row)
{
    struct package *package = extraction->package;
    if (!row || !copy_unit(extraction, &package->units, row, SECTION_INFO))
        return false;
    for (int section = SECTION_LOC; section <= SECTION_RNGLISTS; section++) {
        struct cursor lists = part_of(package, &package->units, row, section);
        if (lists.failed)
            return false;
        text_append(&extraction->sections[section], lists.next, lists.left);
    }
    enum dwarf_section home = package->types.version == 5 ? SECTION_INFO : SECTION_TYPES;
    for (size_t next = 0; next < extraction->type_rows.count; next++)
        if (!copy_unit(extraction, &package->types, extraction->type_rows.items[next], home))
            return false;
    return true;
}

struct error *package_extract(struct package *package, uint64_t id, struct arena *arena, struct dwarf_sections *out)
{
    struct extraction extraction = {package};
    bool is_sound = extract(&extraction, find_row(&package->units, id));
    *out = (struct dwarf_sections){0};
    for (int section = 0; section < SPLIT_SECTIONS; section++) {
        struct text *made = &extraction.sections[section];
        out->of[section] = (struct section_bytes){arena_copy(arena, made->bytes, made->length), made->length};
        text_free(made);
    }
    arena_free(&extraction.arena);
    return is_sound ? NULL : error_new("a unit in it is damaged");
}
