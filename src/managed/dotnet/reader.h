/* What all the parts that read a .NET process share. */
#pragma once

#include "managed/dotnet/dac.h"

/* From the address of an object. A string has its length where an array does. */
enum { OBJECT_FIELDS = 8, ARRAY_LENGTH = 8, STRING_CHARACTERS = 12, ARRAY_ITEMS = 16 };

struct dotnet {
    struct snapshot *snapshot;
    struct coreclr coreclr;
    struct dac *dac;
    uint64_t code_map; /* see probe/dotnet_code.h; or 0 */
    struct arena *arena;
    uint64_t pdb_bytes; /* that the arena holds */
    struct table assemblies, methods, types;
};

/* What is read is kept in `arena`. Afterwards the caller frees `out->dac`, even if this has failed. */
MUST_CHECK struct error *dotnet_open(struct snapshot *snapshot, struct arena *arena, struct dotnet *out);

static inline uint64_t dotnet_word(const struct dotnet *dotnet, uint64_t address)
{
    return snapshot_integer(dotnet->snapshot, address, sizeof(uint64_t));
}

/* Asks for the name or the path of what is at `address`. It is NULL if there is none. */
char *dotnet_ask_name(struct dotnet *dotnet, enum dac_method method, uint64_t address, struct arena *arena);
/* At most `limit` characters of the string that is the object at `address`; or NULL. */
const char *dotnet_string(struct dotnet *dotnet, uint64_t address, size_t limit);
/* Rewrites in place the name of a type or a method as C# has it, and without parameters: List`1[[A+B, app]].Add(A+B)
 * becomes List<A.B>.Add. */
char *dotnet_tidy_name(char *name);
