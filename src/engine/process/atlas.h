/* The code of each file is mapped out once in a run, however many processes come to load it. */
#pragma once

#include "base/table.h"
#include "engine/process/code_map.h"

/* A zeroed one is empty. */
struct atlas {
    struct table maps; /* by image */
    size_t unmade;
    struct arena arena;
};

void atlas_free(struct atlas *atlas);

/* Notes that a file's map will be needed, so that the next atlas_find() can make it beside another. */
void atlas_expect(struct atlas *atlas, struct elf_image *image);
/* The planner writes in the marks, so those are a copy in `arena`. */
MUST_CHECK struct error *atlas_find(struct atlas *atlas, struct elf_image *image, struct arena *arena,
                                    struct code_map *out);
