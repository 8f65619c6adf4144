/* Strings and structs in global arrays, which one CPU may read while another writes or frees them.
 *
 *     an entry:  | stamp | the value | the stamp again |
 *
 * The value in an entry never changes: a writer has the kernel replace the entry, with a new random stamp. The kernel
 * reuses the old entry at once, so a reader trusts its copy only if the key has the same stamp afterwards.
 *
 * Where a script stores into parts of values, a writer first sets the lowest bit of the first stamp, so that two do not
 * undo each other's work. Readers pay no heed to that. A writer may have been interrupted by the one that waits for it,
 * so after a while the wait ends, and it is the first writer that starts again. */
#include "probe/kernel/kernel.h"

extern u8 rt_table[];

enum { LOCKED = 1, PATIENT_ATTEMPTS = 2048, ATTEMPTS = 4096 };
enum action { STORE, STORE_PART, DELETE };

struct access {
    u64 key, bytes, offset, size;
    u64 action, image; /* the second is room for a new entry */
    u64 is_done, has_value;
};

/* A search can miss a key that is being replaced, by passing the new entry too early and the old one too late. */
RT_INLINE u64 *find(u64 key)
{
    return helper_lookup(rt_table, rt_at(key)) ?: helper_lookup(rt_table, rt_at(key)) ?: helper_lookup(rt_table, rt_at(key));
}

RT_INLINE u64 *last_stamp(u64 *entry)
{
    return (u64 *)((u8 *)(entry + 1) + RT_CONSTANT(table_value_size));
}

RT_LOOP(try_reading, struct access)
{
    u64 *entry = find(state->key);
    u64 size = rt_bounded(state->size);
    state->has_value = entry != NULL;
    state->is_done = !entry;
    if (!entry)
        return false;
    u64 stamp = RT_READ(*last_stamp(entry));
    helper_copy(rt_at(state->bytes), size, (u8 *)(entry + 1) + rt_bounded(state->offset));
    if ((RT_READ(*entry) & ~LOCKED) != stamp)
        return true;
    entry = helper_lookup(rt_table, rt_at(state->key));
    if (!entry || (RT_READ(*entry) & ~LOCKED) != stamp)
        return true;
    state->is_done = true;
    return false;
}

/* Copies part of a value, or zeroes if it has none. Returns `to` if it has, and otherwise 0. */
u64 rt_object_read(u64 scratch, u64 key, u64 to, u64 offset, u64 size)
{
    struct access *state = rt_loop_state(scratch);
    *state = (struct access){.key = key, .bytes = to, .offset = offset, .size = size};
    rt_repeat(ATTEMPTS, try_reading, state);
    if (RT_READ(state->is_done) && RT_READ(state->has_value))
        return to;
    helper_copy(rt_at(to), rt_bounded(size), rt_zeroes());
    return RT_READ(state->is_done) ? 0 : rt_drop(scratch, RT_DROP_VARIABLE);
}

/* The second search shows that the stamp was this key's. */
RT_INLINE bool try_lock(u64 key, u64 stamp, u64 attempt)
{
    if (stamp & LOCKED)
        return attempt >= PATIENT_ATTEMPTS;
    u64 *entry = helper_lookup(rt_table, rt_at(key));
    return entry && __sync_val_compare_and_swap(entry, stamp, stamp | LOCKED) == stamp;
}

RT_INLINE void draw_entry(const struct access *state, const u64 *old)
{
    u64 *image = rt_aligned(state->image);
    *image = *last_stamp(image) = (u64)helper_random() << 32 | (helper_random() & ~LOCKED);
    if (state->action == STORE_PART)
        helper_copy(image + 1, RT_CONSTANT(table_value_size), old ? old + 1 : rt_zeroes());
    rt_copy_bytes(state->image + sizeof *image + state->offset, state->bytes, state->size);
}

RT_LOOP(try_writing, struct access)
{
    u64 *entry = RT_CONSTANT(table_has_parts) ? helper_lookup(rt_table, rt_at(state->key)) : NULL;
    u64 stamp = entry ? RT_READ(*entry) : 0;
    if (entry && !try_lock(state->key, stamp, index))
        return true;
    if (state->action != DELETE)
        draw_entry(state, entry);
    if (entry && (!(entry = helper_lookup(rt_table, rt_at(state->key))) || RT_READ(*entry) != (stamp | LOCKED)))
        return true;
    u64 flags = RT_CONSTANT(table_has_parts) && !entry ? ONLY_IF_NEW : 0;
    int outcome =
        (int)(state->action == DELETE ? helper_delete(rt_table, rt_at(state->key))
                                      : helper_update(rt_table, rt_at(state->key), rt_at(state->image), flags));
    if (outcome && entry)
        __sync_val_compare_and_swap(entry, stamp | LOCKED, stamp & ~LOCKED);
    state->is_done = outcome == 0 || outcome == NOT_THERE;
    return outcome == ALREADY_THERE;
}

/* Returns whether there was room. */
RT_INLINE u64 write_entry(u64 scratch, struct access access)
{
    struct access *state = rt_loop_state(scratch);
    *state = access;
    state->image = rt_work(scratch);
    rt_repeat(ATTEMPTS, try_writing, state);
    return RT_READ(state->is_done) ? true : rt_drop(scratch, RT_DROP_VARIABLE);
}

u64 rt_object_store(u64 scratch, u64 key, u64 from, u64 size)
{
    return write_entry(scratch, (struct access){.key = key, .bytes = from, .size = size, .action = STORE});
}

u64 rt_object_store_part(u64 scratch, u64 key, u64 from, u64 offset, u64 size)
{
    return write_entry(
        scratch, (struct access){.key = key, .bytes = from, .offset = offset, .size = size, .action = STORE_PART});
}

u64 rt_object_delete(u64 scratch, u64 key)
{
    return write_entry(scratch, (struct access){.key = key, .action = DELETE});
}
