/* What probes in the kernel tell the tracer about code that it does not know yet. This header is compiled both to BPF
 * and natively.
 *
 * A process may be gone before the tracer could look at it, so a probe says all that is needed: a notice tells where a
 * file is and how to know it, and a copy holds the part of a stack that could not be unwound for want of a table. A
 * probe sends the notice of a file before anything that has its key. */
#pragma once

#include "machine/registers.h"
#include "probe/walk_state.h"

enum {
    RT_NOTICES = 512,
    RT_TOLD = 4096,
    RT_NAMES_ROOM = 1024,
    RT_NAME_ROOM = 256,
    RT_COPIES_SIZE = 4 << 20,
    RT_LARGEST_COPY = 256 << 10,
    RT_MOST_COPIED_MAPPINGS = 1024,
    RT_MOST_COPIED_STACK = 224 << 10,
};

/* As stat() has them. The times are in nanoseconds. */
struct rt_file_status {
    uint64_t inode, size, modified, changed;
};

/* Tells a file from all others, and from its own earlier contents. `extra` is 0 for a file that is older than the run,
 * so that the tracer can work out the keys of those that it has open. Never 0. */
static inline uint64_t rt_file_key(const struct rt_file_status *status, uint64_t extra)
{
    uint64_t hash = rt_stack_hash(extra, status->inode);
    hash = rt_stack_hash(hash ^ hash >> 32, status->size);
    hash = rt_stack_hash(hash ^ hash >> 32, status->modified);
    hash = rt_stack_hash(hash ^ hash >> 32, status->changed);
    return hash >> (RT_PLACE_PAGE_BITS + 1) | UINT64_C(1) << (62 - RT_PLACE_PAGE_BITS);
}

/* The vDSO has no file, and is the same in all processes. */
enum { RT_KEY_OF_VDSO = 1 };

enum rt_notice_state { RT_NOTICE_FREE, RT_NOTICE_FILLING, RT_NOTICE_READY };

enum rt_notice_flag {
    RT_NOTICE_GENERATED = 1 << 0, /* of no file: the process runs code that only its perf map can name */
    RT_NOTICE_MOVED = 1 << 1,     /* the program's code is in anonymous pages, and offsets count from its first */
    RT_NOTICE_IN_USE = 1 << 2,    /* an address in the file has been recorded */
    RT_NOTICE_WHOLE_PATH = 1 << 3,
    RT_NOTICE_PROGRAM = 1 << 4,
};

struct rt_notice {
    uint64_t state;
    uint64_t key, flags;
    struct rt_file_status status;
    uint64_t start, end; /* of the mapping */

    /* Of the process */
    uint64_t started, root_inode;
    uint32_t process, inner_id, parent, user, group, mount_namespace;

    uint64_t names_length;
    char names[RT_NAMES_ROOM + RT_NAME_ROOM]; /* the parts of the path, the last first, each with its NUL */
};

struct rt_copied_mapping {
    uint64_t start, size, place;
};

/* It is followed by room for the mappings of code, by address, and then by the bytes of the stack. */
struct rt_copy {
    uint64_t size; /* of it all; 0 until it is whole */
    uint64_t number, time;
    struct walk walk;
    uint64_t registers[DWARF_PC];
    uint64_t frames_left, marks_depth;
    uint32_t process, wants_names;
    uint64_t mapping_room, mapping_count;
    uint64_t mappings_end; /* nothing is known of the addresses from here on */
    uint64_t start, length;
};

struct rt_notices {
    uint64_t is_listening; /* the probe that clears this wakes the tracer */
    uint64_t claimed, sent;
    uint64_t copy_count;
    uint64_t head, tail;    /* how many bytes of `copies` have ever been reserved, and have been read and zeroed */
    uint64_t told[RT_TOLD]; /* keys that need no second notice, until the tracer clears them */
    struct rt_notice notices[RT_NOTICES];
    uint8_t copies[RT_COPIES_SIZE + RT_LARGEST_COPY + PAGE_BYTES]; /* a ring, in which no copy is split */
};
