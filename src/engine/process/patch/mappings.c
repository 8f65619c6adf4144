#include "engine/process/patch/mappings.h"

#include "base/text.h"
#include "machine/patch.h"
#include "target/process/region.h"

#define STACK_ROOM (UINT64_C(1) << 30)
#define DISTANCE (UINT64_C(1) << 33)
enum { LOWEST_ADDRESS = 1 << 20 };

/* The kernel engine's maps may have replaced pages of our data, but never the last. All that comes before a piece of
 * the file, without a gap and back to where the file would start, is one mapping with it. */
static void take_in_overlays(struct mappings *earlier, struct mapping *piece)
{
    uint64_t file_start = piece->start - piece->offset;
    while (earlier->count && piece->start > file_start && earlier->items[earlier->count - 1].end == piece->start &&
           earlier->items[earlier->count - 1].start >= file_start)
        piece->start = earlier->items[--earlier->count].start;
}

struct error *mappings_read(int directory, struct arena *arena, struct mappings *out)
{
    struct regions regions = {0};
    TRY(regions_read(directory, false, arena, &regions));
    *out = (struct mappings){0};
    VECTOR_EACH(region, &regions) {
        struct mapping mapping = {region->start, region->end, region->offset, region->inode};
        const char *name = region->path;
        if (string_equals(name, DATA_MAPPING_NAME))
            mapping.kind = MAPPING_OUR_DATA;
        else if (string_equals(name, CODE_MAPPING_NAME))
            mapping.kind = MAPPING_OUR_CODE;
        else if (string_equals(name, "[stack]"))
            mapping.kind = MAPPING_STACK;
        if (mapping.kind == MAPPING_OUR_DATA)
            take_in_overlays(out, &mapping);
        VECTOR_PUSH(arena, out, mapping);
    }
    return NULL;
}

void mappings_add(struct mappings *mappings, struct arena *arena, uint64_t start, uint64_t size)
{
    size_t index = mappings->count;
    VECTOR_PUSH(arena, mappings, (struct mapping){0});
    for (; index && mappings->items[index - 1].start > start; index--)
        mappings->items[index] = mappings->items[index - 1];
    mappings->items[index] = (struct mapping){start, start + size};
}

/* A program may count on a range that it has unmapped staying free, so ours is as far from its mappings as can be.
 * Below is best: the heap grows up from a program's end. */
uint64_t mappings_find_room(const struct mappings *mappings, uint64_t start, uint64_t end, uint64_t size)
{
    uint64_t lowest = align_up(larger(end - smaller(end, JUMP_REACH), LOWEST_ADDRESS), PAGE_BYTES);
    uint64_t highest = (start + JUMP_REACH) & -(uint64_t)PAGE_BYTES;
    uint64_t above = 0;
    uint64_t free_from = lowest;
    VECTOR_EACH(mapping, mappings) {
        uint64_t free_to = smaller(mapping->start - (mapping->kind == MAPPING_STACK ? STACK_ROOM : 0), highest);
        if (free_to >= free_from + size && free_to <= start)
            return free_from;
        above = free_to >= free_from + size ? free_to - size : above;
        free_from = larger(mapping->end, lowest);
        if (mapping->kind == MAPPING_STACK)
            break;
    }
    return above;
}

/* Sanitizers insist that mappings lie in the top of the address space. */
uint64_t mappings_find_distant_room(const struct mappings *mappings, uint64_t size)
{
    uint64_t room = 0;
    uint64_t free_from = 0;
    VECTOR_EACH(mapping, mappings) {
        if (mapping->start - free_from >= 2 * DISTANCE + size)
            room = mapping->start - DISTANCE - size;
        free_from = mapping->end;
        if (mapping->kind == MAPPING_STACK)
            break;
    }
    return room;
}
