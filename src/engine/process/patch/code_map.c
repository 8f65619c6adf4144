#include "engine/process/patch/code_map.h"

const struct code_branch *code_map_sources(const struct code_map *map, uint64_t address, size_t *count)
{
    size_t low = 0;
    for (size_t high = map->branches.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (map->branches.items[middle].target < address - map->start)
            low = middle + 1;
        else
            high = middle;
    }
    for (*count = 0;
         low + *count < map->branches.count && map->branches.items[low + *count].target == address - map->start;)
        ++*count;
    return *count ? &map->branches.items[low] : NULL;
}
