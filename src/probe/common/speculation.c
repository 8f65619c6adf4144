/* Speculations, which any CPU may write to, commit or discard at any time.
 *
 * Whoever touches one first counts itself in as a visitor. commit() and discard() only set a flag; the last visitor to
 * leave a flagged speculation does the work, so nobody waits, and it is free again at once. */
#include "probe/runtime.h"

enum { CLOSING = RT_SPECULATION_COMMIT | RT_SPECULATION_DISCARD | RT_SPECULATION_FINISHING, ATTEMPTS = 32 };

RT_INLINE u64 speculation_at(u64 id)
{
    return RT_CONSTANT(speculations) + (id - 1) * (sizeof(struct rt_speculation) + RT_CONSTANT(speculation_size));
}

struct allocation {
    u64 id, any_closing;
};

RT_LOOP(allocate, struct allocation)
{
    struct rt_speculation *speculation = rt_aligned(speculation_at(index + 1));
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
    struct rt_speculation *speculation = rt_aligned(offset);
    u64 state = __sync_fetch_and_add(&speculation->state, -1) - 1;
    if (state & (RT_SPECULATION_VISITORS | RT_SPECULATION_FINISHING) || !(state & CLOSING) ||
        __sync_val_compare_and_swap(&speculation->state, state, state | RT_SPECULATION_FINISHING) != state)
        return;
    if (state & RT_SPECULATION_COMMIT && speculation->records) {
        u64 record = offset + offsetof(struct rt_speculation, commit);
        u64 size = rt_seal(scratch, record, offset + sizeof *speculation + speculation->used, RT_RECORD_COMMIT);
        rt_publish(scratch, record, size, speculation->records, RT_CONSTANT(common_room));
    }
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
    return id && is_open(RT_READ(((struct rt_speculation *)rt_aligned(speculation_at(id)))->state));
}

RT_INLINE bool append(u64 offset, u64 record, u64 size)
{
    struct rt_speculation *speculation = rt_aligned(offset);
    for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
        u64 used = RT_READ(speculation->used);
        if (used + size > RT_CONSTANT(speculation_size))
            break;
        if (__sync_val_compare_and_swap(&speculation->used, used, used + size) == used) {
            rt_copy_bytes(offset + sizeof *speculation + used, record, size);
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
    u64 offset = speculation_at(id);
    if (!is_open(__sync_fetch_and_add(&((struct rt_speculation *)rt_aligned(offset))->state, 1)) ||
        !append(offset, record, size))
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
    struct rt_speculation *speculation = rt_aligned(speculation_at(id));
    if (is_open(__sync_fetch_and_add(&speculation->state, 1)))
        __sync_fetch_and_or(&speculation->state, flag);
    leave(scratch, speculation_at(id));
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
