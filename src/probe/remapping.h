/* The files that have uprobes in them, for the program that watches whether a process maps other memory in the place of
 * their code. See engine/kernel/uprobes/code_copies.c. */
#pragma once

#include "probe/abi.h"

enum { RT_GUARDED_FILES = 4096, RT_COPIERS = 64 };

struct rt_guarded_file {
    uint64_t size;        /* 0 if the row is free */
    uint64_t first, last; /* the offsets of its sites */
    uint32_t inode;       /* an overlay may show other high bits */
    uint32_t process;     /* the only one with breakpoints; or 0 */
};

/* A process has the row of its id, modulo their number. */
struct rt_copier {
    uint32_t process;
    uint32_t stops_left; /* for the calls that follow a replacement */
    uint64_t stopped;    /* its id once the signal is sent; the tracer clears it */
};

struct rt_remapping {
    uint64_t file_count;
    uint64_t has_copiers;
    struct rt_copier copiers[RT_COPIERS];
    struct rt_guarded_file files[RT_GUARDED_FILES];
};
