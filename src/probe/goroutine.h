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
