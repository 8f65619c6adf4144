/* .NET maps its assemblies, and a JVM its archives of classes, from files that are not ELF. A core leaves out their
 * code and their metadata, as it does a module's. */
#pragma once

#include "target/core/core_notes.h"

#include <time.h>

/* Set the first four members, and zero the rest. */
struct core_assemblies {
    struct snapshot *snapshot;                                     /* which is told of those that cannot be used */
    struct regions mappings;                                       /* of all files, by address */
    struct timespec written;                                       /* when the core was */
    bool (*is_saved)(const struct space *space, uint64_t address); /* in the core itself */
    struct table files;                                            /* by path */
};

bool region_is_of_assembly(const struct region *region);

/* Reads up to `length` bytes, and returns how many. */
size_t core_assemblies_read(struct core_assemblies *assemblies, uint64_t address, void *bytes, size_t length);
void core_assemblies_close(struct core_assemblies *assemblies);
