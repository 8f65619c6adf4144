/* D's pointers. One with RT_POINTER_BASE in its top byte is into our own memory, and is checked against what the clause
 * may touch. Any other is the kernel's, and is only ever read. A process's memory takes the copyin() family.
 *
 * A pointer to a block of alloca() has the stamp of its firing in place of the scratch area's offset. So in another
 * firing it is a fault, and never reaches what now lies there. */
#pragma once

#include "probe/runtime.h"

/* Scratch areas start their stamps far apart, by the time of their first block times this. */
#define RT_STAMP_SPREAD UINT64_C(0x9e3779b97f4a7c15)

u64 rt_alloca(u64 scratch, u64 size);
u64 rt_room_at(u64 scratch, u64 address, u64 to_write);
u64 rt_copy(u64 to, u64 from, u64 size);
u64 rt_clear(u64 to, u64 size);

RT_INLINE bool rt_is_ours(u64 address)
{
    return address >> 56 == RT_POINTER_BASE >> 56;
}

/* The pointer to this firing's first block. */
RT_INLINE u64 rt_blocks(u64 scratch)
{
    return RT_POINTER_BASE | RT_POINTER_TO_BLOCK | (u64)(u32)rt_scratch(scratch)->alloca_stamp << RT_BLOCK_BITS;
}

RT_INLINE u64 rt_place_in_blocks(u64 scratch, u64 address)
{
    return (address & ~RT_POINTER_TO_COPY) - rt_blocks(scratch);
}

RT_INLINE bool rt_is_in_blocks(u64 scratch, u64 address)
{
    return RT_CONSTANT(alloca_room) && rt_place_in_blocks(scratch, address) < rt_scratch(scratch)->alloca_used;
}

/* The offset in linear memory that `address` stands for; or 0. */
RT_INLINE u64 rt_offset_of(u64 scratch, u64 address)
{
    if (rt_is_in_blocks(scratch, address))
        return scratch + RT_CONSTANT(alloca_offset) + rt_place_in_blocks(scratch, address);
    return address - RT_POINTER_BASE <= RT_CONSTANT(memory_mask) ? address - RT_POINTER_BASE : 0;
}
