/* Takes a right away from the probes, and waits for those that still have it.
 *
 * A wait must end even for a firing that never will, because a signal handler has jumped out of it. A read in place
 * that has been held up for so long is harmless: the kernel restarts it, and it then finds that the page has gone. */
#include "probe/process/process.h"

#define PATIENCE (RT_SECOND / 2)
#define PATIENCE_AT_DETACH (RT_SECOND / 10)
enum { EAGER_TIME = 20000, NAP = 100000 };

/* False once patience has run out. */
RT_INLINE bool wait_a_little(struct rt_wait_time *time)
{
    u64 span[2];
    span[0] = 0;
    span[1] = NAP;
    bool sleeps = time->elapsed > EAGER_TIME && SYSCALL(WAIT, (u64)span, 0, 0, (u64)span) != RT_FORBIDDEN;
    if (!sleeps)
        helper_spin();
    rt_note_waiting(time, sleeps ? NAP : RT_SPIN_TIME);
    return time->elapsed < (RT_READ(rt_gate()->state) == RT_GATE_CLOSED ? PATIENCE_AT_DETACH : PATIENCE);
}

/* A child has inherited the locks of its parent's other threads, but not the threads. */
RT_INLINE bool is_held(const struct rt_stack_lock *lock)
{
    u64 holder = RT_READ(lock->holder);
    return holder && holder >> 32 == rt_gate()->process;
}

/* `added` is of enum rt_restriction. */
u64 rt_restrict(const struct rt_stack_head *head, struct rt_restrictions *restrictions, u64 added)
{
    if (!(added & ~RT_READ(restrictions->settled)))
        return 0;
    if (added & RT_BIT_OF(RT_SYSTEM_WAKE)) {
        RT_READ(rt_mailbox()->needs_polling) = true;
        rt_ring();
    }
    RT_READ(head->lock->is_restricting) = true;
    __sync_fetch_and_or(&restrictions->imposed, (u32)added);
    struct rt_wait_time time = {0, 0};
    /* A lock that was taken by a plain store may not be seen at once. */
    while (time.elapsed < LONGEST_STORE_DELAY && wait_a_little(&time))
        continue;
    RT_EACH_LOCK(lock)
        while (is_held(lock) && !RT_READ(lock->is_restricting) && wait_a_little(&time))
            continue;
    __sync_fetch_and_or(&restrictions->settled, (u32)added);
    RT_READ(head->lock->is_restricting) = false;
    return 0;
}

RT_INLINE bool reaches(u64 reading, u64 start, u64 end)
{
    u64 page = reading & -(u64)PAGE_BYTES;
    return reading && page < end && page + PAGE_BYTES + (reading & RT_READS_STACK ? RT_STACK_REACH : 0) > start;
}

/* `start` is that of a page. A read that the calling thread itself has interrupted has been restarted already. */
u64 rt_forget_pages(u64 start, u64 end)
{
    u64 thread = helper_reader();
    u64 count = rt_min((end - start - 1) / PAGE_BYTES + 1, RT_READABLE_PAGES);
    for (u64 index = 0; index < count; index++) {
        u64 *entry = rt_readable_entry(start + index * PAGE_BYTES);
        u64 page = RT_READ(*entry) & -(u64)PAGE_BYTES;
        if (page >= start && page < end && RT_READ(*entry))
            RT_READ(*entry) = 0;
    }
    __sync_fetch_and_add(&rt_gate()->nonce, 1); /* as a barrier */
    struct rt_wait_time time = {0, 0};
    RT_EACH_LOCK(lock) {
        u64 reading = RT_READ(lock->reading);
        while (reaches(reading, start, end) && RT_READ(lock->reading) == reading && RT_READ(lock->thread) != thread &&
               is_held(lock))
            if (!wait_a_little(&time))
                __sync_val_compare_and_swap(&lock->reading, reading, 0);
    }
    return 0;
}
