/* Which memory goes into a core. */
#pragma once

#include "target/snapshot.h"

/* A region, or a part of one. A part that is not kept is still listed, so that readers know it was mapped. */
struct piece {
    const struct region *region;
    uint64_t start, end;
    bool is_kept;
    uint64_t offset; /* in the core */
};

struct pieces {
    VECTOR_OF(struct piece);
};

/* By rising address, without offsets. A full core keeps what the kernel's would. The snapshot must be for a dump. */
struct pieces core_plan(struct snapshot *snapshot, bool is_small);
