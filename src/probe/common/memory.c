/* Reads and writes through D's pointers, and the copyin() family. */
#include "probe/pointers.h"

RT_INLINE u64 room_between(u64 offset, u64 start, u64 end)
{
    return offset >= start && offset < end ? end - offset : 0;
}

/* How many bytes a clause may use from `address` on, which is ours. Temporaries are only to be read: one may be the
 * copy of a dynamic variable, and what was written there would be lost. */
u64 rt_room_at(u64 scratch, u64 address, u64 to_write)
{
    u64 offset = address - RT_POINTER_BASE;
    if (rt_is_in_blocks(scratch, address))
        return to_write && (address & RT_POINTER_TO_COPY)
                   ? 0
                   : rt_scratch(scratch)->alloca_used - rt_place_in_blocks(scratch, address);
    return room_between(offset, scratch + sizeof(struct rt_scratch),
                        to_write ? scratch + RT_CONSTANT(locals_end) : rt_work(scratch)) |
           room_between(offset, RT_CONTROL + sizeof(struct rt_control),
                        to_write ? RT_CONSTANT(globals_end) : RT_CONSTANT(tables_end));
}

/* The offset that `address` stands for, or 0 after a fault. */
RT_INLINE u64 checked(u64 scratch, u64 address, u64 size, bool to_write)
{
    if (!rt_is_ours(address) || rt_room_at(scratch, address, to_write) < size)
        return rt_fail(scratch, RT_FAULT_BAD_ADDRESS, address);
    return rt_offset_of(scratch, address);
}

u64 rt_copy(u64 to, u64 from, u64 size)
{
    rt_copy_bytes(to, from, size);
    return 0;
}

u64 rt_clear(u64 to, u64 size)
{
    helper_copy(rt_at(to), rt_bounded(size), rt_zeroes());
    return 0;
}

/* Returns whether it could. A fault through a null pointer is at 0, whatever the member. */
u64 rt_read(u64 scratch, u64 to, u64 pointer, u64 offset, u64 size)
{
    u64 address = pointer + offset;
    if (!pointer)
        return rt_fail(scratch, RT_FAULT_BAD_ADDRESS, 0);
    if (!rt_is_ours(address))
        return rt_read_kernel(to, address, size) ? true : rt_fail(scratch, RT_FAULT_BAD_ADDRESS, address);
    u64 from = checked(scratch, address, size, false);
    if (from)
        rt_copy_bytes(to, from, size);
    return from;
}

u64 rt_load(u64 scratch, u64 pointer, u64 offset, u64 size)
{
    struct rt_scratch *state = rt_scratch(scratch);
    state->word = 0;
    rt_read(scratch, scratch + offsetof(struct rt_scratch, word), pointer, offset, size);
    return state->word;
}

u64 rt_read_userland(u64 scratch, u64 to, u64 pointer, u64 offset, u64 size)
{
    return rt_has_memory(scratch) && rt_read_user(to, pointer + offset, size)
               ? true
               : rt_fail(scratch, RT_FAULT_BAD_ADDRESS, pointer + offset);
}

/* Where in our memory a store through a pointer goes. */
u64 rt_writable(u64 scratch, u64 pointer, u64 offset, u64 size)
{
    return checked(scratch, pointer + offset, size, true);
}

/* stringof() */
u64 rt_read_string(u64 scratch, u64 out, u64 address, u64 size)
{
    if (!address)
        return 0;
    if (!rt_is_ours(address))
        return rt_read_kernel_string(out, address, size) ? out : rt_fail(scratch, RT_FAULT_BAD_ADDRESS, address);
    u64 room = rt_room_at(scratch, address, false);
    if (!room)
        return rt_fail(scratch, RT_FAULT_BAD_ADDRESS, address);
    rt_copy_string(out, rt_offset_of(scratch, address), rt_min(size, room + 1));
    return out;
}

u64 rt_bcopy(u64 scratch, u64 from, u64 to, u64 size)
{
    u64 target = checked(scratch, to, size, true);
    return target && size ? rt_read(scratch, target, from, 0, size) : 0;
}

u64 rt_copyinto(u64 scratch, u64 address, u64 size, u64 to)
{
    u64 target = checked(scratch, to, size, true);
    return target && size ? rt_read_userland(scratch, target, address, 0, size) : 0;
}

/* Scripts end a string by writing to the byte after the block, which DTrace lets them. */
u64 rt_copyin(u64 scratch, u64 address, u64 size)
{
    struct rt_scratch *state = rt_scratch(scratch);
    u64 block = rt_alloca(scratch, size);
    if (!block)
        return 0;
    rt_put(scratch + RT_CONSTANT(alloca_offset) + state->alloca_used++, 0);
    state->alloca_spare = 1;
    rt_copyinto(scratch, address, size, block);
    return block;
}

u64 rt_cancopyin(u64 scratch, u64 address)
{
    return rt_has_memory(scratch) && rt_read_user(rt_work(scratch), address, 1);
}

u64 rt_copyinstr(u64 scratch, u64 out, u64 address, u64 most)
{
    if (!rt_has_memory(scratch) || !rt_read_user_string(scratch, out, address, rt_min(most, rt_string_size() - 1) + 1))
        return rt_fail(scratch, RT_FAULT_BAD_ADDRESS, address);
    return out;
}

/* A string that has a length, and no NUL. `header` is the offset of its address, which its length follows. */
u64 rt_copyin_counted(u64 scratch, u64 out, u64 header)
{
    const u64 *words = rt_at(header);
    u64 length = rt_min(words[1], rt_string_size() - 1);
    rt_put(out + length, 0);
    return !length || rt_read_userland(scratch, out, words[0], 0, length) ? out : 0;
}

/* Gives the index, if it is below the length of a slice. */
u64 rt_slice_index(u64 scratch, u64 index, u64 length)
{
    return index < length ? index : rt_fail(scratch, RT_FAULT_BAD_INDEX, index);
}

u64 rt_copyout(u64 scratch, u64 from, u64 address, u64 size)
{
    u64 source = checked(scratch, from, size, false);
    return !source || !size || (rt_has_memory(scratch) && rt_write_user(address, source, size))
               ? 0
               : rt_fail(scratch, RT_FAULT_BAD_ADDRESS, address);
}

u64 rt_copyoutstr(u64 scratch, u64 string, u64 address, u64 most)
{
    u64 size = rt_min(rt_strlen(scratch, string) + 1, most);
    return !size || (rt_has_memory(scratch) && rt_write_user(address, string, size))
               ? 0
               : rt_fail(scratch, RT_FAULT_BAD_ADDRESS, address);
}

/* For a variable whose address was worked out from one process. The word at `mark_address` shows that this one has the
 * same file in the same place. */
u64 rt_program_address(u64 scratch, u64 address, u64 mark_address, u64 mark)
{
    struct rt_scratch *state = rt_scratch(scratch);
    bool is_there = rt_has_memory(scratch) &&
                    rt_read_user(scratch + offsetof(struct rt_scratch, word), mark_address, sizeof mark) &&
                    state->word == mark;
    return is_there ? address : rt_fail(scratch, RT_FAULT_OTHER_PROGRAM, address);
}
