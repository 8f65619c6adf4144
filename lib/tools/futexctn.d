/*
 * futexctn (Locks): On which futexes do threads wait, in any language, and from where?
 *
 * Adds up waits as they end, by the futex and the stack, and the longest come last. The kernel cannot tell a lock from
 * a condition variable, so a thread that waits for work is here too: the stack says which it is. locksnoop shows only
 * locks, and their holders. A wait that began before the run is left out.
 */
#pragma D option ustackframes=32
#include "parts/common.d"

inline string unfinished_things = "waits";

self uint64_t start;
self uintptr_t futex;

/* WAIT, LOCK_PI, WAIT_BITSET, WAIT_REQUEUE_PI and LOCK_PI2 */
inline int is_wait[int operation] =
    operation == 0 || operation == 6 || operation == 9 || operation == 11 || operation == 13;

syscall::futex:entry
/is_watched && is_wait[arg1 & 0x7f]/
{
    self->start = timestamp;
    self->futex = arg0;
    unfinished++;
}

syscall::futex:return
/self->start/
{
    /* With this error, the futex had changed and the thread never slept. */
    if (errno != EAGAIN) {
        @waited[pid, process_name, uaddr(self->futex), ustack()] = sum(timestamp - self->start);
        @waits[pid, process_name, uaddr(self->futex), ustack()] = count();
    }
    self->start = self->futex = 0;
    unfinished--;
}

END
{
    normalize(@waited, 1000);
    /* json futex: pid process futex stack waited_us waits */
    printa("\npid %d (%s), futex %A: waited for %@d us in all, count %@d, in:%-4k", @waited, @waits);
}
#include "parts/unfinished.d"
