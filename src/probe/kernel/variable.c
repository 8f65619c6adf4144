/* Dynamic variables, in the kernel's hash maps. The linker makes a copy of these functions for each table that a
 * program uses, with `rt_table` bound to it. A key is as large as its table's, and starts with an rt_variable_key. */
#include "probe/kernel/kernel.h"

extern u8 rt_table[];

/* An entry is changed where it is: replacing it would free the old one under another CPU's feet. */
RT_INLINE void *find_or_add(const void *key)
{
    void *value = helper_lookup(rt_table, key);
    if (value)
        return value;
    helper_update(rt_table, key, rt_zeroes(), ONLY_IF_NEW);
    return helper_lookup(rt_table, key);
}

RT_INLINE bool words_are_shared(void)
{
    return RT_CONSTANT(table_value_size) == sizeof(struct rt_shared_word);
}

/* The kernel gives a deleted entry to the next new key at once, even while another CPU is looking at it. So this takes
 * a copy, and trusts it only if the key still has the entry afterwards. If not, it had no value for a moment. */
RT_INLINE struct rt_shared_word *find_shared(u64 key, struct rt_shared_word *copy)
{
    struct rt_shared_word *entry = helper_lookup(rt_table, rt_at(key));
    if (!entry)
        return NULL;
    copy->mask = RT_READ(entry->mask);
    copy->masked = RT_READ(entry->masked);
    entry = helper_lookup(rt_table, rt_at(key));
    return entry && RT_READ(entry->mask) == copy->mask ? entry : NULL;
}

/* Returns whether there was room. A store that loses a race counts as made just before the one that won. */
RT_INLINE bool store_shared(u64 key, u64 word)
{
    struct rt_shared_word value;
    struct rt_shared_word *entry = find_shared(key, &value);
    if (entry) {
        __sync_val_compare_and_swap(&entry->masked, value.masked, word ^ value.mask);
        return true;
    }
    value.mask = (u64)helper_random() << 32 | helper_random();
    value.masked = word ^ value.mask;
    int outcome = (int)helper_update(rt_table, rt_at(key), &value, ONLY_IF_NEW);
    return outcome == 0 || outcome == ALREADY_THERE;
}

u64 rt_variable_load(__attribute__((unused)) u64 scratch, u64 key)
{
    struct rt_shared_word copy;
    if (words_are_shared())
        return find_shared(key, &copy) ? copy.masked ^ copy.mask : 0;
    const u64 *value = helper_lookup(rt_table, rt_at(key));
    return value ? *value : 0;
}

u64 rt_variable_delete(__attribute__((unused)) u64 scratch, u64 key)
{
    helper_delete(rt_table, rt_at(key));
    return 0;
}

/* Returns whether there was room. */
u64 rt_variable_store(u64 scratch, u64 key, u64 word)
{
    if (!word) {
        helper_delete(rt_table, rt_at(key));
        return true;
    }
    if (words_are_shared())
        return store_shared(key, word) ? true : rt_drop(scratch, RT_DROP_VARIABLE);
    u64 *value = helper_lookup(rt_table, rt_at(key));
    if (value) {
        *value = word;
        return true;
    }
    struct rt_scratch *state = rt_scratch(scratch);
    state->word = word;
    return helper_update(rt_table, rt_at(key), &state->word, 0) == 0 ? true : rt_drop(scratch, RT_DROP_VARIABLE);
}

/* Copies part of a value, or zeroes if it has none. Returns `to` if it has, and otherwise 0. */
u64 rt_variable_read(__attribute__((unused)) u64 scratch, u64 key, u64 to, u64 offset, u64 size)
{
    const u8 *value = helper_lookup(rt_table, rt_at(key));
    if (!value) {
        helper_copy(rt_at(to), rt_bounded(size), rt_zeroes());
        return 0;
    }
    helper_copy(rt_at(to), rt_bounded(size), value + rt_bounded(offset));
    return to;
}

struct patch {
    u64 key, from, offset;
};

RT_LOOP(write_byte, struct patch)
{
    u8 *value = helper_lookup(rt_table, rt_at(state->key));
    u64 offset = state->offset + index;
    RT_PIN(offset);
    if (value && offset < RT_CONSTANT(table_value_size))
        value[offset] = rt_get(state->from + index);
    return true;
}

u64 rt_variable_write(u64 scratch, u64 key, u64 from, u64 offset, u64 size)
{
    u8 *value = find_or_add(rt_at(key));
    if (!value)
        return rt_drop(scratch, RT_DROP_VARIABLE);
    u64 whole = RT_CONSTANT(table_value_size);
    RT_PIN(size);
    if (offset == 0 && size <= whole) {
        helper_copy(value, size, rt_at(from));
        return true;
    }
    /* The verifier cannot bound the sum of two numbers, so a member is written a byte at a time. */
    struct patch *state = rt_loop_state(scratch);
    *state = (struct patch){key, from, offset};
    rt_repeat(size, write_byte, state);
    return true;
}

u64 rt_variable_forget(u64 variable, u64 thread)
{
    struct rt_variable_key key = {variable, thread};
    return helper_delete(rt_table, &key) == 0;
}

u64 rt_variable_release(u64 key)
{
    return helper_delete(rt_table, rt_at(key)) == 0;
}

static long forget_if_owned(void *table, const struct rt_variable_key *key, __attribute__((unused)) void *value,
                            const u64 *thread)
{
    if (key->thread == *thread)
        helper_delete(table, key);
    return 0;
}

/* Nothing lists the keys of a thread's arrays, so this visits the whole table. */
u64 rt_variable_sweep(u64 thread)
{
    helper_each_element(rt_table, forget_if_owned, &thread, 0);
    return 0;
}

/* Returns the thread's time on CPU before this slice, which starts at 1 when a script first asks for it; or 0. */
u64 rt_add_virtual_time(u64 thread, u64 time, u64 creates)
{
    struct rt_variable_key key = {RT_CONSTANT(virtual_time_variable), thread};
    u64 *total = creates ? find_or_add(&key) : helper_lookup(rt_table, &key);
    if (!total)
        return 0;
    *total += *total ? time : 1;
    return *total;
}
