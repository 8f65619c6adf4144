#include "managed/dotnet/metadata.h"

#include "base/text.h"

enum { SIGNATURE = 0x424a5342, ROOT_BYTES = 256, TABLES_HEADER_BYTES = 24, LONGEST_NAME = 1024 };
enum { WIDE_STRINGS = 1, WIDE_GUIDS = 2, WIDE_BLOBS = 4, EXTRA_WORD = 0x40 };

static bool read_tables(struct memory_reader memory, uint64_t address, struct metadata *out)
{
    uint8_t bytes[TABLES_HEADER_BYTES];
    if (!address || !memory.read(memory.context, address, bytes, sizeof bytes))
        return false;
    struct cursor header = cursor_over(bytes, sizeof bytes);
    cursor_take(&header, 6);
    uint64_t flags = cursor_integer(&header, 2);
    uint64_t present = cursor_integer(&header, 8);
    out->string_width = flags & WIDE_STRINGS ? 4 : 2;
    out->guid_width = flags & WIDE_GUIDS ? 4 : 2;
    out->blob_width = flags & WIDE_BLOBS ? 4 : 2;
    out->tables = address + sizeof bytes;
    for (unsigned table = 0; table < METADATA_TABLES; table++) {
        if (!(present >> table & 1))
            continue;
        if (!memory.read(memory.context, out->tables, &out->rows[table], sizeof *out->rows))
            return false;
        out->tables += sizeof *out->rows;
    }
    out->tables += flags & EXTRA_WORD ? 4 : 0;
    return true;
}

bool metadata_read(struct memory_reader memory, uint64_t address, struct metadata *out)
{
    *out = (struct metadata){0};
    uint8_t bytes[ROOT_BYTES];
    size_t length = 0;
    while (length < sizeof bytes && memory.read(memory.context, address + length, bytes + length, 4))
        length += 4;
    struct cursor root = cursor_over(bytes, length);
    if (cursor_integer(&root, 4) != SIGNATURE)
        return false;
    cursor_take(&root, 8);
    cursor_take(&root, cursor_integer(&root, 4) + 2); /* the version, and flags */
    uint64_t tables = 0;
    for (uint64_t count = cursor_integer(&root, 2); count-- > 0 && !root.failed;) {
        struct metadata_stream stream = {address + cursor_integer(&root, 4)};
        stream.size = cursor_integer(&root, 4);
        const char *name = cursor_string(&root);
        cursor_take(&root, 3 - strlen(name) % 4);
        if (string_equals(name, "#~") || string_equals(name, "#-"))
            tables = stream.address;
        else if (string_equals(name, "#Strings"))
            out->strings = stream;
        else if (string_equals(name, "#Blob"))
            out->blobs = stream;
        else if (string_equals(name, "#Pdb"))
            out->pdb = stream;
    }
    if (!root.failed && read_tables(memory, tables, out))
        return true;
    *out = (struct metadata){0};
    return false;
}

size_t metadata_index_width(const struct metadata *metadata, enum metadata_table table)
{
    return metadata->rows[table] > UINT16_MAX ? 4 : 2;
}

/* Of an index whose lowest two bits say which table it is into. */
static size_t coded_width(uint64_t most_rows)
{
    return most_rows > UINT16_MAX >> 2 ? 4 : 2;
}

static uint64_t type_table(const struct metadata *metadata)
{
    const uint32_t *rows = metadata->rows;
    size_t scope = coded_width(
        larger(rows[TABLE_TYPE_REFERENCE], larger(rows[TABLE_MODULE_REFERENCE], rows[TABLE_ASSEMBLY_REFERENCE])));
    return metadata->tables + rows[TABLE_MODULE] * (2 + metadata->string_width + 3L * metadata->guid_width) +
           rows[TABLE_TYPE_REFERENCE] * (scope + 2L * metadata->string_width);
}

/* Flags, its name, its namespace, its parent, and its first field and method. */
static uint64_t type_bytes(const struct metadata *metadata)
{
    const uint32_t *rows = metadata->rows;
    return 4 + 2L * metadata->string_width +
           coded_width(larger(rows[TABLE_TYPE], larger(rows[TABLE_TYPE_REFERENCE], rows[TABLE_TYPE_SPECIFICATION]))) +
           metadata_index_width(metadata, TABLE_FIELD) + metadata_index_width(metadata, TABLE_METHOD);
}

/* The string that a column refers to. */
static bool read_string(struct memory_reader memory, const struct metadata *metadata, uint64_t column, char *out,
                        size_t room)
{
    uint64_t offset = 0;
    if (!memory.read(memory.context, column, &offset, metadata->string_width))
        return false;
    for (size_t length = 0; length < room && offset + length < metadata->strings.size; length++) {
        if (!memory.read(memory.context, metadata->strings.address + offset + length, &out[length], 1))
            return false;
        if (!out[length])
            return true;
    }
    return false;
}

const char *metadata_field_name(struct memory_reader memory, const struct metadata *metadata, uint32_t token,
                                struct arena *arena)
{
    const uint32_t *rows = metadata->rows;
    uint64_t index = token_row(token) - UINT64_C(1);
    uint64_t row = type_table(metadata) + rows[TABLE_TYPE] * type_bytes(metadata) +
                   rows[TABLE_FIELD_POINTER] * metadata_index_width(metadata, TABLE_FIELD) +
                   index * (2 + metadata->string_width + metadata->blob_width);
    char name[LONGEST_NAME];
    return index < rows[TABLE_FIELD] && read_string(memory, metadata, row + 2, name, sizeof name)
               ? arena_string(arena, name)
               : NULL;
}

uint32_t metadata_find_type(struct memory_reader memory, const struct metadata *metadata, const char *wanted)
{
    char name[LONGEST_NAME];
    for (uint32_t index = 0; index < smaller(metadata->rows[TABLE_TYPE], UINT16_MAX); index++) {
        uint64_t row = type_table(metadata) + index * type_bytes(metadata);
        if (read_string(memory, metadata, row + 4, name, strlen(wanted) + 1) && string_equals(name, wanted))
            return index + 1;
    }
    return 0;
}

static uint32_t read_number(struct cursor *cursor, unsigned *bits)
{
    uint32_t value = cursor_integer(cursor, 1);
    unsigned more = value < 0x80 ? 0 : value < 0xc0 ? 1 : 3;
    *bits = !more ? 7 : more == 1 ? 14 : 29;
    while (more--)
        value = value << 8 | cursor_integer(cursor, 1);
    return value & ((1U << *bits) - 1);
}

uint32_t metadata_unsigned(struct cursor *cursor)
{
    return read_number(cursor, &(unsigned){0});
}

/* The sign has been rotated into the lowest bit. */
int32_t metadata_signed(struct cursor *cursor)
{
    unsigned bits = 0;
    uint32_t value = read_number(cursor, &bits);
    return (int32_t)(value >> 1) - (int32_t)((value & 1) << (bits - 1));
}
