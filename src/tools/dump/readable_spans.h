/* Which pages of a core's pieces may be read. Reading a hole in shared memory allocates it, for as long as that memory
 * lasts. Reading an anonymous page that was never touched takes time, and makes the process allocate page tables. */
#pragma once

#include "tools/dump/core_plan.h"

enum span_kind {
    SPAN_FULL,    /* any page may hold data */
    SPAN_SPARSE,  /* only those do that are in the process's page tables */
    SPAN_UNKNOWN, /* shared memory whose other pages may be holes or data */
};

struct span {
    uint64_t start, end;
    uint64_t offset; /* in the core */
    enum span_kind kind;
};

struct spans {
    VECTOR_OF(struct span);
};

/* They cover the pieces that are kept, which must have their offsets. `directory` is a living thread's in /proc. */
struct spans readable_spans(const struct snapshot *snapshot, int directory, const struct pieces *pieces,
                            struct arena *arena);
