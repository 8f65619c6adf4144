/* Files and lines, from a portable PDB. */
#pragma once

#include "base/table.h"
#include "managed/dotnet/metadata.h"

enum { PDB_ID_BYTES = 20 };

struct portable_pdb {
    struct cursor bytes;
    struct metadata metadata;
    struct table documents; /* their names, by row */
    struct arena *arena;
};

struct source_line {
    const char *file; /* or NULL */
    int line;         /* or 0 */
};

/* NULL unless the bytes are a PDB with this id. They must last as long as the arena. */
struct portable_pdb *portable_pdb_open(struct cursor bytes, const uint8_t id[PDB_ID_BYTES], struct arena *arena);
/* The statement that has an offset in a method's IL. Before the first statement, that one counts. */
struct source_line portable_pdb_line(struct portable_pdb *pdb, uint32_t method_token, uint32_t offset);
