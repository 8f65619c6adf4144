/* The assemblies that a process has loaded. The runtime calls the record of one a module. */
#pragma once

#include "managed/dotnet/portable_pdb.h"
#include "managed/dotnet/reader.h"

struct assembly {
    struct dac_module module;
    const char *path; /* or NULL */
    bool is_library;  /* of .NET itself or of its frameworks, or made by the runtime */
    struct metadata metadata;
    bool has_sought_pdb;
    struct portable_pdb *pdb;
};

/* Never NULL. */
struct assembly *assembly_at(struct dotnet *dotnet, uint64_t module);
/* The same, where an assembly may have been unloaded, and its record used again. */
struct assembly *assembly_now_at(struct dotnet *dotnet, uint64_t module);
/* The PDB that is embedded in it, or that lies beside it and is of the same build; or NULL. */
struct portable_pdb *assembly_pdb(struct dotnet *dotnet, struct assembly *assembly);
