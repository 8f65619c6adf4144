/* The tables of ECMA-335, which an assembly and a portable PDB both have. They are read on demand, and not trusted. */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "image/dwarf/expression.h"

enum metadata_table {
    TABLE_MODULE,
    TABLE_TYPE_REFERENCE,
    TABLE_TYPE,
    TABLE_FIELD_POINTER,
    TABLE_FIELD,
    TABLE_METHOD = 6,
    TABLE_MODULE_REFERENCE = 0x1a,
    TABLE_TYPE_SPECIFICATION,
    TABLE_ASSEMBLY_REFERENCE = 0x23,
    TABLE_DOCUMENT = 0x30,
    TABLE_METHOD_LINES,
    METADATA_TABLES = 64,
};

struct metadata_stream {
    uint64_t address, size;
};

/* A zeroed one is empty. */
struct metadata {
    struct metadata_stream strings, blobs, pdb;
    uint64_t tables; /* the address of the first row */
    uint32_t rows[METADATA_TABLES];
    uint8_t string_width, guid_width, blob_width; /* of an index */
};

static inline uint32_t token_row(uint32_t token)
{
    return token & 0xffffff;
}

bool metadata_read(struct memory_reader memory, uint64_t address, struct metadata *out);
/* NULL if it cannot be read. */
const char *metadata_field_name(struct memory_reader memory, const struct metadata *metadata, uint32_t token,
                                struct arena *arena);
/* The row of the first type with this short name, which is without its namespace; or 0. */
uint32_t metadata_find_type(struct memory_reader memory, const struct metadata *metadata, const char *wanted);
/* The width of an index into a table. */
size_t metadata_index_width(const struct metadata *metadata, enum metadata_table table);

/* A number in one, two or four bytes. */
uint32_t metadata_unsigned(struct cursor *cursor);
int32_t metadata_signed(struct cursor *cursor);
