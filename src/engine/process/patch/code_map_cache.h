/* The code of each file is mapped out once in a run, however many processes come to load it. */
#pragma once

#include "base/table.h"
#include "engine/process/patch/code_map.h"

/* A zeroed one is empty. */
struct code_map_cache {
    struct table maps; /* by image */
    size_t unmade;
    struct arena arena;
};

void code_map_cache_free(struct code_map_cache *code_map_cache);

/* Notes that a file's map will be needed, so that the next code_map_cache_find() can make it beside another. */
void code_map_cache_expect(struct code_map_cache *code_map_cache, struct elf_image *image);
/* The planner writes in the marks, so those are a copy in `arena`. */
MUST_CHECK struct error *code_map_cache_find(struct code_map_cache *code_map_cache, struct elf_image *image,
                                             struct arena *arena, struct code_map *out);
