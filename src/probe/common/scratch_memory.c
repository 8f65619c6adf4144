/* Memory that lasts for a firing: what alloca() and copyin() give, and the copies behind saved pointers. */
#include "probe/pointers.h"

/* Earlier clauses' blocks are given up only if a clause could not otherwise have all of scratchsize. */
u64 rt_alloca(u64 scratch, u64 size)
{
    struct rt_scratch *state = rt_scratch(scratch);
    u64 start = state->alloca_used ? (state->alloca_used - state->alloca_spare + 7) & ~(u64)7 : 0;
    if (!state->alloca_end) {
        if (!start || start + RT_CONSTANT(alloca_size) > RT_CONSTANT(alloca_room)) {
            u64 stamp = state->alloca_stamp ? state->alloca_stamp + 1 : rt_timestamp(scratch) * RT_STAMP_SPREAD;
            state->alloca_stamp = stamp;
            start = state->alloca_used = 0;
        }
        state->alloca_end = start + RT_CONSTANT(alloca_size);
    }
    if (size > RT_CONSTANT(alloca_size) || start + size > state->alloca_end)
        return rt_fail(scratch, RT_FAULT_NO_ALLOCA_ROOM, size);
    state->alloca_used = start + size;
    state->alloca_spare = 0;
    rt_clear(scratch + RT_CONSTANT(alloca_offset) + start, size);
    return rt_blocks(scratch) + start;
}

RT_INLINE u64 lasting_copy(u64 scratch, u64 from, u64 size)
{
    u64 block = rt_alloca(scratch, size);
    if (!block)
        return 0;
    rt_copy(rt_offset_of(scratch, block), from, size);
    return block | RT_POINTER_TO_COPY;
}

/* A pointer that is about to be assigned. If it is to a temporary, which ends with its statement, gives one to a copy.
 * A size of 0 is that of a string. */
u64 rt_keep(u64 scratch, u64 pointer, u64 size)
{
    u64 from = pointer - RT_POINTER_BASE;
    if (from < scratch + RT_CONSTANT(locals_end) || from >= rt_work(scratch))
        return pointer;
    return lasting_copy(scratch, from, size ? size : rt_strlen(scratch, from) + 1);
}

/* Fills the rt_saved_pointer at `to`, which is followed by `room` bytes. */
u64 rt_save_pointer(u64 scratch, u64 to, u64 pointer, u64 room)
{
    u64 from = rt_offset_of(scratch, pointer);
    bool is_local = pointer - RT_POINTER_BASE - scratch < RT_CONSTANT(locals_end);
    u64 size = 0;
    if (is_local)
        size = rt_min(rt_strlen(scratch, from) + 1, room);
    else if (from && (pointer & RT_POINTER_TO_COPY))
        size = rt_min(rt_room_at(scratch, pointer, false), room);
    rt_clear(to + sizeof(struct rt_saved_pointer), room);
    rt_copy(to + sizeof(struct rt_saved_pointer), from, size);
    *(struct rt_saved_pointer *)rt_at(to) = (struct rt_saved_pointer){pointer, size};
    return 0;
}

u64 rt_restore_pointer(u64 scratch, u64 from)
{
    struct rt_saved_pointer saved = *(const struct rt_saved_pointer *)rt_at(from);
    if (!saved.size || rt_is_in_blocks(scratch, saved.pointer))
        return saved.pointer;
    return lasting_copy(scratch, from + sizeof saved, saved.size);
}
