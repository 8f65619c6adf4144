#include "managed/jvm/vm_tables.h"

#include <stdio.h>
#include <string.h>

enum { MOST_ENTRIES = 1 << 13, NAME_ROOM = 128 };

struct reader {
    struct snapshot *snapshot;
    struct vm_tables *tables;
    const char *entry; /* the name of the type of the table's entries */
};

static uint64_t word_at(const struct reader *reader, uint64_t address)
{
    return snapshot_integer(reader->snapshot, address, sizeof address);
}

/* The layout of the entries themselves is exported in variables. */
static uint64_t exported(const struct reader *reader, const char *ending)
{
    char name[NAME_ROOM];
    snprintf(name, sizeof name, "gHotSpotVM%s%s", reader->entry, ending);
    uint64_t address = snapshot_find_symbol(reader->snapshot, name);
    return address ? word_at(reader, address) : 0;
}

/* Reads the string that the word at `address` points at, a word at a time. */
static size_t read_name(const struct reader *reader, uint64_t address, char name[NAME_ROOM])
{
    address = word_at(reader, address);
    for (size_t length = 0; length < NAME_ROOM; length += sizeof address) {
        if (!address || !snapshot_read(reader->snapshot, address + length, name + length, sizeof address))
            return 0;
        if (memchr(name + length, 0, sizeof address))
            return strlen(name);
    }
    return 0;
}

static void put(const struct reader *reader, const char *name, size_t length, uint64_t value)
{
    struct vm_tables *tables = reader->tables;
    *table_slot(&tables->values, &tables->arena, name, length) = arena_copy(&tables->arena, &value, sizeof value);
}

static void read_members(struct reader *reader)
{
    reader->entry = "Struct";
    uint64_t entry = exported(reader, "s");
    uint64_t stride = exported(reader, "EntryArrayStride");
    uint64_t type = exported(reader, "EntryTypeNameOffset");
    uint64_t member = exported(reader, "EntryFieldNameOffset");
    uint64_t is_static = exported(reader, "EntryIsStaticOffset");
    const uint64_t values[] = {exported(reader, "EntryOffsetOffset"), exported(reader, "EntryAddressOffset")};
    char name[2 * NAME_ROOM + 2];
    size_t length = 0;
    for (size_t count = 0; count < MOST_ENTRIES && (length = read_name(reader, entry + type, name)); count++) {
        name[length++] = ':';
        name[length++] = ':';
        length += read_name(reader, entry + member, name + length);
        bool has_address = snapshot_integer(reader->snapshot, entry + is_static, sizeof(int32_t));
        put(reader, name, length, word_at(reader, entry + values[has_address]));
        entry += stride;
    }
}

struct named_values {
    uint64_t first, count, stride, name, value, value_size;
};

static void read_values(const struct reader *reader, struct named_values list)
{
    char name[NAME_ROOM];
    size_t length = 0;
    for (uint64_t entry = list.first; list.count-- && (length = read_name(reader, entry + list.name, name));
         entry += list.stride)
        put(reader, name, length, snapshot_integer(reader->snapshot, entry + list.value, list.value_size));
}

static void read_table(struct reader *reader, const char *entry, const char *name, const char *value, size_t size)
{
    reader->entry = entry;
    read_values(reader, (struct named_values){exported(reader, "s"), MOST_ENTRIES, exported(reader, "EntryArrayStride"),
                                              exported(reader, name), exported(reader, value), size});
}

static bool read_flags(const struct reader *reader)
{
    const struct vm_tables *tables = reader->tables;
    struct named_values flags = {.value_size = sizeof(uint64_t)};
    if (!vm_tables_find(tables, "JVMFlag::flags", &flags.first) ||
        !vm_tables_find(tables, "JVMFlag::numFlags", &flags.count) ||
        !vm_tables_find(tables, "JVMFlag", &flags.stride) || !vm_tables_find(tables, "JVMFlag::_name", &flags.name) ||
        !vm_tables_find(tables, "JVMFlag::_addr", &flags.value))
        return false;
    flags.first = word_at(reader, flags.first);
    flags.count = smaller(word_at(reader, flags.count), MOST_ENTRIES);
    read_values(reader, flags);
    return true;
}

bool vm_tables_read(struct snapshot *snapshot, struct vm_tables *out)
{
    struct reader reader = {snapshot, out};
    read_members(&reader);
    read_table(&reader, "Type", "EntryTypeNameOffset", "EntrySizeOffset", sizeof(uint64_t));
    read_table(&reader, "IntConstant", "EntryNameOffset", "EntryValueOffset", sizeof(int32_t));
    read_table(&reader, "LongConstant", "EntryNameOffset", "EntryValueOffset", sizeof(int64_t));
    return read_flags(&reader);
}

void vm_tables_free(struct vm_tables *tables)
{
    arena_free(&tables->arena);
}

bool vm_tables_find(const struct vm_tables *tables, const char *names, uint64_t *out)
{
    for (size_t length = 0; *names; names += length + (names[length] == '|')) {
        length = strcspn(names, "|");
        const uint64_t *value = table_find(&tables->values, names, length);
        if (value) {
            *out = *value;
            return true;
        }
    }
    return false;
}
