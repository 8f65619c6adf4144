#include "managed/dotnet/portable_pdb.h"

#include "base/text.h"

#include <limits.h>

static struct cursor bytes_at(const struct portable_pdb *pdb, uint64_t offset)
{
    struct cursor cursor = pdb->bytes;
    cursor_take(&cursor, offset);
    return cursor;
}

static bool read_bytes(void *context, uint64_t offset, void *bytes, size_t length)
{
    struct cursor cursor = bytes_at(context, offset);
    const void *found = cursor_take(&cursor, length);
    if (found)
        memcpy(bytes, found, length);
    return found;
}

struct portable_pdb *portable_pdb_open(struct cursor bytes, const uint8_t id[PDB_ID_BYTES], struct arena *arena)
{
    struct portable_pdb pdb = {bytes, .arena = arena};
    uint8_t own[PDB_ID_BYTES];
    bool matches = metadata_read((struct memory_reader){read_bytes, &pdb}, 0, &pdb.metadata) &&
                   read_bytes(&pdb, pdb.metadata.pdb.address, own, sizeof own) && memcmp(own, id, sizeof own) == 0;
    return matches ? arena_copy(arena, &pdb, sizeof pdb) : NULL;
}

static struct cursor blob_at(const struct portable_pdb *pdb, uint64_t index)
{
    struct cursor cursor = bytes_at(pdb, pdb->metadata.blobs.address + index);
    uint32_t length = metadata_unsigned(&cursor);
    const void *bytes = cursor_take(&cursor, length);
    return bytes ? cursor_over(bytes, length) : cursor;
}

static uint64_t document_bytes(const struct metadata *metadata)
{
    return 2L * (metadata->blob_width + metadata->guid_width);
}

/* A name is a separator, and the parts that go between. */
static const char *document_name(struct portable_pdb *pdb, uint32_t row)
{
    const struct metadata *metadata = &pdb->metadata;
    if (!row || row > metadata->rows[TABLE_DOCUMENT])
        return NULL;
    void **known = table_slot(&pdb->documents, pdb->arena, &row, sizeof row);
    if (*known)
        return *known;
    struct cursor columns = bytes_at(pdb, metadata->tables + (row - 1) * document_bytes(metadata));
    struct cursor parts = blob_at(pdb, cursor_integer(&columns, metadata->blob_width));
    char separator = (char)cursor_integer(&parts, 1);
    SCOPED(text_free) struct text name = {0};
    for (size_t count = 0; parts.left && count < PATH_MAX && name.length < PATH_MAX; count++) {
        struct cursor part = blob_at(pdb, metadata_unsigned(&parts));
        text_append(&name, separator == '\\' ? "/" : &separator, separator && count);
        if (part.left)
            text_append(&name, part.next, smaller(part.left, PATH_MAX));
    }
    return *known = *text_string(&name) ? arena_string(pdb->arena, name.bytes) : NULL;
}

struct source_line portable_pdb_line(struct portable_pdb *pdb, uint32_t method_token, uint32_t offset)
{
    const struct metadata *metadata = &pdb->metadata;
    uint64_t index = token_row(method_token) - UINT64_C(1);
    if (index >= metadata->rows[TABLE_METHOD_LINES])
        return (struct source_line){0};
    size_t width = metadata_index_width(metadata, TABLE_DOCUMENT);
    struct cursor columns = bytes_at(pdb, metadata->tables + metadata->rows[TABLE_DOCUMENT] * document_bytes(metadata) +
                                              index * (width + metadata->blob_width));
    uint32_t document = cursor_integer(&columns, width);
    struct cursor points = blob_at(pdb, cursor_integer(&columns, metadata->blob_width));
    metadata_unsigned(&points); /* the signature of its variables */
    document = document ?: metadata_unsigned(&points);

    uint32_t found_document = 0;
    int64_t line = 0;
    uint64_t start = 0;
    for (bool is_first = true; points.left; is_first = false) {
        uint32_t step = metadata_unsigned(&points);
        if (!step && !is_first) {
            document = metadata_unsigned(&points);
            continue;
        }
        start += step;
        if (start > offset && found_document)
            break;
        uint32_t lines = metadata_unsigned(&points);
        if (!(metadata_unsigned(&points) | lines)) /* a point that is hidden */
            continue;
        line += found_document ? metadata_signed(&points) : (int32_t)metadata_unsigned(&points);
        metadata_unsigned(&points); /* the column */
        found_document = document;
    }
    const char *file = points.failed || line <= 0 || line > INT_MAX ? NULL : document_name(pdb, found_document);
    return (struct source_line){file, file ? (int)line : 0};
}
