/* What a process has mapped, as far as placing and finding our own memory needs to know. */
#pragma once

#include "base/arena.h"
#include "engine/patched/journal.h"
#include "target/process/process.h"

struct mapping {
    uint64_t start, end, offset, inode;
    enum { MAPPING_OTHER, MAPPING_STACK, MAPPING_OUR_DATA, MAPPING_OUR_CODE } kind;
};

struct mappings {
    VECTOR_OF(struct mapping);
};

/* `directory` is the process's in /proc. */
MUST_CHECK struct error *mappings_read(int directory, struct arena *arena, struct mappings *out);
/* For one that has been made since the list was read. */
void mappings_add(struct mappings *mappings, struct arena *arena, uint64_t start, uint64_t size);

/* A free range of `size` bytes that is within a jump's reach of everything from `start` to `end`; or 0. */
uint64_t mappings_find_room(const struct mappings *mappings, uint64_t start, uint64_t end, uint64_t size);
/* One that is gigabytes from any mapping; or 0. */
uint64_t mappings_find_distant_room(const struct mappings *mappings, uint64_t size);
