/* The kernel's way to the variables of a table that it shares with the process engine: see engine/sharing.h.
 *
 * A shared global array lies in the slots. So do the values of a shared self-> variable that belong to the threads of
 * traced processes, under the thread's id. All else stays in the kernel's own map. */
#include "probe/goroutine.h"
#include "probe/kernel/firing.h"

RT_INLINE bool is_traced(u64 process)
{
    for (u64 index = 0; index < RT_CONSTANT(sharer_count); index++)
        if (*(const u32 *)rt_at(rt_sharing()->processes + index * sizeof(u32)) == process)
            return true;
    return false;
}

/* Returns whether the key's value is in the slots, and gives the key the form that they take if it is. */
__attribute__((noinline)) u64 rt_share_key(u64 scratch, u64 offset)
{
    struct rt_variable_key *key = rt_at(offset);
    if (!rt_get(rt_sharing()->variables + key->variable) || RT_READ(rt_sharing()->has_ended))
        return false;
    if (!key->thread)
        return true;
    u64 thread = is_traced(rt_pid(scratch)) ? rt_tid(scratch) : 0;
    if (rt_process_of_goroutine(key->thread))
        return thread;
    key->thread = thread ?: key->thread;
    return thread;
}

/* A clause may use its key again. */
#define SHARED(function, parameters, ...)                                                                              \
    u64 kernel__##function parameters;                                                                                 \
    u64 slots__##function parameters;                                                                                  \
    u64 function parameters                                                                                            \
    {                                                                                                                  \
        u64 task = ((struct rt_variable_key *)rt_at(key))->thread;                                                     \
        if (!rt_share_key(scratch, key))                                                                               \
            return kernel__##function(__VA_ARGS__);                                                                    \
        u64 result = slots__##function(__VA_ARGS__);                                                                   \
        ((struct rt_variable_key *)rt_at(key))->thread = task;                                                         \
        return result;                                                                                                 \
    }

SHARED(rt_variable_load, (u64 scratch, u64 key), scratch, key)
SHARED(rt_variable_delete, (u64 scratch, u64 key), scratch, key)
SHARED(rt_variable_store, (u64 scratch, u64 key, u64 word), scratch, key, word)
SHARED(rt_variable_read, (u64 scratch, u64 key, u64 to, u64 offset, u64 size), scratch, key, to, offset, size)
SHARED(rt_variable_write, (u64 scratch, u64 key, u64 from, u64 offset, u64 size), scratch, key, from, offset, size)
SHARED(rt_object_read, (u64 scratch, u64 key, u64 to, u64 offset, u64 size), scratch, key, to, offset, size)
SHARED(rt_object_store, (u64 scratch, u64 key, u64 from, u64 size), scratch, key, from, size)
SHARED(rt_object_store_part, (u64 scratch, u64 key, u64 from, u64 offset, u64 size), scratch, key, from, offset, size)
SHARED(rt_object_delete, (u64 scratch, u64 key), scratch, key)

u64 rt_new_mask(void)
{
    return (u64)helper_random() << 32 | helper_random();
}

/* On sched_process_exec, before the new program runs. A child of the old one may still have the slots mapped. */
int rt_on_sharer_exec(__attribute__((unused)) const u64 *arguments)
{
    u64 rights = kernel_word(helper_task() + RT_OFFSET(task_struct, cred));
    if (kernel_int(rights + RT_OFFSET(cred, uid)) == kernel_int(rights + RT_OFFSET(cred, euid)) &&
        kernel_int(rights + RT_OFFSET(cred, gid)) == kernel_int(rights + RT_OFFSET(cred, egid)) &&
        !kernel_word(rights + RT_OFFSET(cred, cap_permitted)))
        return 0;
    u64 scratch = rt_claim(0, 0);
    if (!scratch || is_traced(rt_pid(scratch)))
        RT_READ(rt_sharing()->has_ended) = true;
    if (scratch)
        rt_release_scratch(rt_scratch(scratch));
    return 0;
}
