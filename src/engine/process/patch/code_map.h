/* Where instructions start in a file's code, and at which of them control can arrive other than from the one before.
 * A jump may be written over several instructions only if nothing can land among them, so every doubt counts as a
 * landing. Addresses are the file's own.
 *
 * The map of a large file is made only around the places that are to be patched: see spans.h. Its arrays have room for
 * all the code, but only the pages that are listed in it are ever touched. */
#pragma once

#include "engine/patched/journal.h"
#include "image/code/code_range.h"
#include "image/elf/elf_image.h"

enum code_mark {
    CODE_STARTS = 1 << 0,
    CODE_BRANCHED_TO = 1 << 1, /* by the direct branches that code_map_sources() lists */
    CODE_PINNED = 1 << 2,      /* by something that cannot be redirected: a pointer, a table, a return */
    CODE_FALLS_HERE = 1 << 3,  /* the instruction before goes on to this one */
    CODE_IS_PADDING = 1 << 4,  /* the byte is of a nop or int3 that nothing leads to */
    CODE_TAKEN = 1 << 5,       /* for the planner: the byte is in a window */
    CODE_PENDING = 1 << 6,     /* and that window is not settled yet */
    CODE_STAYS = 1 << 7,       /* the kernel or a signal handler goes by whether a thread is at this very address */
};

struct code_branch {
    uint32_t target, source; /* from the start of the map */
};

struct code_map {
    uint64_t start, end;
    uint8_t *bytes, *marks;
    struct code_ranges usable; /* in which all that leads to an instruction is known */
    struct code_ranges spans;  /* that have been decoded: the same, with a margin */
    struct code_ranges pages;  /* whose bytes have been read: the same, in whole pages where the code has those */
    bool *has_page;            /* by page, from the one in which the code starts */
    struct {
        VECTOR_OF(struct code_branch);
    } branches;           /* by target */
    struct hooks hooks;   /* of other runs, in the process that is being planned for */
    bool is_go;           /* it keeps no red zone */
    bool looks_faults_up; /* its runtime turns a fault into an exception by the address of the instruction */
};

static inline bool code_map_has(const struct code_map *map, uint64_t address)
{
    return address - map->start < map->end - map->start &&
           map->has_page[address / PAGE_BYTES - map->start / PAGE_BYTES];
}

/* No marks outside the map. */
static inline unsigned code_map_marks(const struct code_map *map, uint64_t address)
{
    return code_map_has(map, address) ? map->marks[address - map->start] : 0;
}

/* Returns whether the map has the address. */
static inline bool code_map_mark(struct code_map *map, uint64_t address, unsigned marks)
{
    bool has_it = code_map_has(map, address);
    if (has_it)
        map->marks[address - map->start] |= marks;
    return has_it;
}

/* The part of the range that the segment has, if that is of code. It may end before it starts. */
static inline struct code_range code_in_segment(struct code_range range, const struct segment *segment)
{
    return (struct code_range){larger(range.start, segment->address),
                               segment->executable ? smaller(range.end, segment->address + segment->file_size) : 0};
}

/* The direct branches to `address`, and in `*count` how many. */
const struct code_branch *code_map_sources(const struct code_map *map, uint64_t address, size_t *count);
