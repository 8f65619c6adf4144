/* Keeps the symbols and the types of a kernel between runs, by its build id, under ${XDG_CACHE_HOME:-~/.cache}/fathom.
 * A file that is damaged, or of another version, counts as absent. */
#pragma once

#include "image/kernel/packed_symbols.h"
#include "target/kernel/stopped/kernel_search.h"

/* As they are in the kernel's memory, where they never change. */
struct kernel_tables {
    struct packed_symbols symbols;
    struct text types;
};

void kernel_tables_free(struct kernel_tables *tables);

/* The `pointer_offset` of each kernel that is kept. */
struct image_offsets table_cache_hints(struct arena *arena);
/* Leaves `out` empty if it gives false. */
bool table_cache_load(const char *build_id, struct kernel_tables *out);
MUST_CHECK struct error *table_cache_store(const char *build_id, uint64_t pointer_offset, struct kernel_tables *tables);
