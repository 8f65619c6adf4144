/* Chooses what to decode of a file, so that an attach costs what is probed and not what the file holds.
 *
 * Around each place that is wanted, that is the whole of its function and a little of the neighbours, whose padding a
 * patch may need. Only a branch with a long reach can lead there from the rest of the file, and those can be found
 * without decoding it. */
#pragma once

#include "engine/process/patch/code_map.h"

struct wanted_addresses {
    VECTOR_OF(uint64_t);
};

/* Gives the map its bounds, its spans and its bytes, and no marks. Without `wanted`, or where that would save little,
 * the spans are all the code. Fails if there is no code, or over a gigabyte. */
MUST_CHECK struct error *spans_choose(struct elf_image *image, const struct wanted_addresses *wanted,
                                      struct arena *arena, struct code_map *out);

/* The last address, up to that one, from which decoding is sure to be in step. */
uint64_t spans_start_before(struct elf_image *image, const struct code_map *map, uint64_t address);

static inline bool spans_are_all(const struct code_map *map)
{
    return map->usable.count == 1 && map->usable.items[0].start == map->start && map->usable.items[0].end == map->end;
}
