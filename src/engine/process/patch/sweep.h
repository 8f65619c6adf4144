/* Makes a file's code map, by decoding its spans. Each processor implements this. */
#pragma once

#include "engine/process/patch/spans.h"

/* As for spans_choose(). */
MUST_CHECK struct error *code_map_create(struct elf_image *image, const struct wanted_addresses *wanted,
                                         struct arena *arena, struct code_map *out);

bool code_map_is_return(const struct code_map *map, uint64_t address);
/* False if the code from `address` on goes straight to a system call or a trap. A thread that is ending does that after
 * it has unmapped its own stack. */
bool code_map_needs_stack(const struct code_map *map, uint64_t address);
