/* The Guide's questions about locks, asked of Linux's struct mutex and rwlock_t. */
#include "probe/kernel/kernel.h"

enum { OWNER_FLAGS = 7, WRITER_HOLDS = 0xff, WRITER_WAITS = 0x100, READERS_SHIFT = 9 };

u64 rt_mutex_owner(u64 scratch, u64 mutex)
{
    return rt_load(scratch, mutex, RT_OFFSET(mutex, owner), 8) & ~(u64)OWNER_FLAGS;
}

u64 rt_mutex_owned(u64 scratch, u64 mutex)
{
    return rt_mutex_owner(scratch, mutex) == rt_scratch(scratch)->thread;
}

/* Every mutex here spins while its owner runs, and sleeps otherwise. The read is for the fault on a bad pointer. */
u64 rt_mutex_type_adaptive(u64 scratch, u64 mutex)
{
    rt_mutex_owner(scratch, mutex);
    return true;
}

u64 rt_mutex_type_spin(u64 scratch, u64 mutex)
{
    return !rt_mutex_type_adaptive(scratch, mutex);
}

u64 rt_rw_read_held(u64 scratch, u64 lock)
{
    return rt_load(scratch, lock, 0, 4) >> READERS_SHIFT != 0;
}

u64 rt_rw_write_held(u64 scratch, u64 lock)
{
    return (rt_load(scratch, lock, 0, 4) & WRITER_HOLDS) != 0;
}

u64 rt_rw_iswriter(u64 scratch, u64 lock)
{
    return (rt_load(scratch, lock, 0, 4) & (WRITER_HOLDS | WRITER_WAITS)) != 0;
}
