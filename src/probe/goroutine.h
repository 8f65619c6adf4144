/* Go copies a goroutine's stack whenever it is to grow or shrink, and puts small stacks side by side. So where calls
 * are to be paired, a record has no address for a stack pointer on such a stack, but a position that outlasts any copy:
 *
 *     | 0 1 | which goroutine: 31 bits | how far from the stack's top, negated: 31 bits |
 *
 * This header is compiled both to BPF and natively. */
#pragma once

#include <stdint.h>

#define RT_GOROUTINE_MARK (UINT64_C(1) << 62)
#define RT_GOROUTINE_ROOM (UINT64_C(1) << 31)

/* The lowest position of the goroutine that a position is on; or 0 for a plain address. */
static inline uint64_t rt_goroutine_of(uint64_t position)
{
    return position & RT_GOROUTINE_MARK ? position & -RT_GOROUTINE_ROOM : 0;
}

/* Where the runtime of one file keeps what leads from a thread to its goroutine's id. */
struct rt_go_layout {
    uint32_t goid, m;      /* in a g */
    uint32_t curg;         /* in an m */
    int32_t thread_offset; /* of the current g from the thread pointer; or 0 if that is not known */
};

/* What a run that may meet goroutines has in linear memory. A byte for each variable follows: whether a goroutine that
 * is running owns it, and not its thread. */
struct rt_goroutine_owners {
    /* For probes in the kernel: a process's id, above the offset of its rt_go_layout. The id chooses the place. */
    uint64_t processes[4096];
};

/* A goroutine's self-> variables have this in the place of a thread, which is a small number or a kernel address. */
enum { RT_GOROUTINE_ID_BITS = 40 };

static inline uint64_t rt_goroutine_key(uint64_t process, uint64_t id)
{
    return RT_GOROUTINE_MARK | process << RT_GOROUTINE_ID_BITS | id % (UINT64_C(1) << RT_GOROUTINE_ID_BITS);
}

/* 0 if the key is a thread's. */
static inline uint64_t rt_process_of_goroutine(uint64_t key)
{
    return key >> 62 == 1 ? (key - RT_GOROUTINE_MARK) >> RT_GOROUTINE_ID_BITS : 0;
}
