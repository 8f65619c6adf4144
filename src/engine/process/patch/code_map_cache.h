/* The code of each file is mapped out once in a run, however many processes come to load it. */
#pragma once

#include "base/table.h"
#include "engine/process/patch/code_map.h"

/* A zeroed one is empty. */
struct code_map_cache {
    struct table maps; /* by image */
    size_t unmade;
    struct {
        VECTOR_OF(struct elf_image *);
    } turns;
    struct arena arena;
};

void code_map_cache_free(struct code_map_cache *code_map_cache);

/* Notes that a place in a file is to be patched. A map is good only for the places that were noted before it was found.
 */
void code_map_cache_expect(struct code_map_cache *code_map_cache, struct elf_image *image, uint64_t address);
/* The planner writes in the marks, so those are a copy in `arena`. From now on no run puts uprobes in the file, until
 * code_map_cache_end_turns(). */
MUST_CHECK struct error *code_map_cache_find(struct code_map_cache *code_map_cache, struct elf_image *image,
                                             struct arena *arena, struct code_map *out);
void code_map_cache_end_turns(struct code_map_cache *code_map_cache);
