/* Speculations, which any CPU may write to, commit or discard at any time.
 *
 * Whoever touches one first counts itself in as a visitor. commit() and discard() only set a flag; the last visitor to
 * leave a flagged speculation does the work, so nobody waits, and it is free again at once. */
#include "probe/runtime.h"

enum { CLOSING = RT_SPECULATION_COMMIT | RT_SPECULATION_DISCARD | RT_SPECULATION_FINISHING, ATTEMPTS = 32 };

/* A traced process may have changed the id, and any part of a speculation. */
RT_INLINE u64 offset_of(u64 id)
{
    return RT_CONSTANT(speculations) + rt_min(id - 1, RT_CONSTANT(speculation_count) - 1) *
                                           (sizeof(struct rt_speculation) + RT_CONSTANT(speculation_size));
}

struct allocation {
    u64 id, any_closing;
};

RT_LOOP(allocate, struct allocation)
{
    struct rt_speculation *speculation = rt_speculation_at(offset_of(index + 1));
    u64 seen = __sync_val_compare_and_swap(&speculation->state, 0, RT_SPECULATION_ACTIVE);
    state->any_closing |= seen & CLOSING;
    if (seen == 0)
        state->id = index + 1;
    return seen != 0;
}

u64 rt_speculation(u64 scratch)
{
    struct allocation *state = rt_loop_state(scratch);
    *state = (struct allocation){0};
    rt_repeat(RT_CONSTANT(speculation_count), allocate, state);
    if (state->id)
        return state->id;
    return state->any_closing ? rt_drop(scratch, RT_DROP_BUSY_SPECULATION) : rt_drop(scratch, RT_DROP_NO_SPECULATION);
}

RT_INLINE bool is_open(u64 state)
{
    return (state & ~(u64)RT_SPECULATION_VISITORS) == RT_SPECULATION_ACTIVE;
}

RT_INLINE void leave(u64 scratch, u64 offset)
{
    struct rt_speculation *speculation = rt_speculation_at(offset);
    u64 state = __sync_fetch_and_add(&speculation->state, -1) - 1;
    if (state & (RT_SPECULATION_VISITORS | RT_SPECULATION_FINISHING) || !(state & CLOSING) ||
        __sync_val_compare_and_swap(&speculation->state, state, state | RT_SPECULATION_FINISHING) != state)
        return;
    if (state & RT_SPECULATION_COMMIT && speculation->records)
        rt_publish_speculation(scratch, offset, rt_min(RT_READ(speculation->used) & -8, RT_CONSTANT(speculation_size)),
                               speculation->records);
    speculation->used = 0;
    speculation->records = 0;
    __sync_fetch_and_and(&speculation->state, RT_SPECULATION_VISITORS);
}

/* Returns whether the clause goes on. */
u64 rt_speculate(u64 scratch, u64 id)
{
    if (id > RT_CONSTANT(speculation_count))
        return rt_fail(scratch, RT_FAULT_ILLEGAL, id);
    rt_scratch(scratch)->speculation = id;
    return id && is_open(RT_READ(rt_speculation_at(offset_of(id))->state));
}

RT_INLINE bool append(u64 offset, u64 record, u64 size)
{
    struct rt_speculation *speculation = rt_speculation_at(offset);
    for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
        u64 used = RT_READ(speculation->used);
        if (used > RT_CONSTANT(speculation_size) || used + size > RT_CONSTANT(speculation_size))
            break;
        if (__sync_val_compare_and_swap(&speculation->used, used, used + size) == used) {
            helper_copy(rt_speculation_at(offset + sizeof *speculation + used), rt_bounded(size), rt_at(record));
            __sync_fetch_and_add(&speculation->records, 1);
            return true;
        }
    }
    return false;
}

/* Ends a clause that may have called speculate(). */
u64 rt_record_speculatively(u64 scratch, u64 record, u64 end)
{
    u64 size = rt_seal(scratch, record, end, RT_RECORD_FIRING);
    u64 id = rt_scratch(scratch)->speculation;
    if (!id)
        return rt_publish(scratch, record, size, 1, RT_CONSTANT(common_room));
    if (RT_CONSTANT(shares_speculations) && RT_READ(rt_sharing()->has_ended))
        return rt_drop(scratch, RT_DROP_SPECULATION);
    u64 offset = offset_of(id);
    if (!is_open(__sync_fetch_and_add(&rt_speculation_at(offset)->state, 1)) || !append(offset, record, size))
        rt_drop(scratch, RT_DROP_SPECULATION);
    leave(scratch, offset);
    return 0;
}

RT_INLINE u64 close_as(u64 scratch, u64 id, u64 flag)
{
    if (id > RT_CONSTANT(speculation_count))
        return rt_fail(scratch, RT_FAULT_ILLEGAL, id);
    if (!id)
        return 0;
    struct rt_speculation *speculation = rt_speculation_at(offset_of(id));
    if (is_open(__sync_fetch_and_add(&speculation->state, 1)))
        __sync_fetch_and_or(&speculation->state, flag);
    leave(scratch, offset_of(id));
    return 0;
}

u64 rt_commit(u64 scratch, u64 id)
{
    return close_as(scratch, id, RT_SPECULATION_COMMIT);
}

u64 rt_discard(u64 scratch, u64 id)
{
    return close_as(scratch, id, RT_SPECULATION_DISCARD);
}
