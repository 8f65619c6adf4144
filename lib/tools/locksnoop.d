/*
 * locksnoop (Locks): Which locks are fought over, who waits for them, and where are they held?
 *
 * Covers the mutexes and rwlocks of glibc and musl, and so std::mutex. At the end it lists the waiters of each lock,
 * the holders of each lock that has been waited for, and the waits that are still going on. A holder's stack is the one
 * in which it unlocked, with the place where it locked, or 0x0 if that was before the run. A lock is named by its
 * symbol, or on the heap by its address.
 *
 * It needs a target, since its probes are inside the processes, at each lock and unlock. futexctn needs none, and also
 * sees the locks of Go and Rust. A wait that began before the run is not seen: fathom analyze explains those.
 */
#pragma D option quiet
#pragma D option oneline
#pragma D option ustackframes=32

struct hold {
    pid_t tid;
    uint64_t since;
    uintptr_t caller;
};

struct hold holder_of[pid_t, uintptr_t];  /* of a lock that has many readers, the last */
uint64_t first_wanted[pid_t, uintptr_t];
self uint64_t waiting_since;
self struct hold holds[uintptr_t], blocker;
this struct hold hold;
int64_t waiting;

inline pid_t blocker_tid = self->blocker.tid ? self->blocker.tid : -1;

/* A recursive mutex is held from its first lock to its last unlock. */
inline int is_nested = probename[0] == 'm' && arg1;

plockstat$target:::mutex-acquire, plockstat$target:::rw-acquire
/!is_nested/
{
    this->hold.tid = tid;
    this->hold.since = timestamp;
    this->hold.caller = ucaller;
    self->holds[arg0] = this->hold;
    holder_of[pid, arg0] = this->hold;
}

plockstat$target:::mutex-release, plockstat$target:::rw-release
/!is_nested/
{
    if (first_wanted[pid, arg0]) {
        /* A hold that began before the run counts from when the lock was first waited for. */
        this->hold = self->holds[arg0];
        this->held = timestamp - (this->hold.since ? this->hold.since : first_wanted[pid, arg0]);
        @held[pid, uaddr(arg0), tid, execname, uaddr(this->hold.caller), ustack()] = sum(this->held);
        @holds[pid, uaddr(arg0), tid, execname, uaddr(this->hold.caller), ustack()] = count();
    }
    self->holds[arg0] = 0;
    holder_of[pid, arg0] = 0;
}

plockstat$target:::mutex-block, plockstat$target:::rw-block
{
    if (!first_wanted[pid, arg0])
        first_wanted[pid, arg0] = timestamp;
    self->waiting_since = timestamp;
    self->blocker = holder_of[pid, arg0];
    @stuck[pid, uaddr(arg0), tid, execname, blocker_tid, uaddr(self->blocker.caller)] = sum(1);
    waiting++;
}

plockstat$target:::mutex-blocked, plockstat$target:::rw-blocked
/self->waiting_since/
{
    @waited[pid, uaddr(arg0), tid, execname, ustack()] = sum(timestamp - self->waiting_since);
    @waits[pid, uaddr(arg0), tid, execname, ustack()] = count();
    @stuck[pid, uaddr(arg0), tid, execname, blocker_tid, uaddr(self->blocker.caller)] = sum(-1);
    waiting--;
    self->waiting_since = 0;
    self->blocker = 0;
}

END
{
    normalize(@waited, 1000);
    normalize(@held, 1000);
    printf("Waiters, the longest last:\n");
    /* json waiter: pid lock tid thread stack waited_us waits */
    printa("\n  pid %d, lock %A: thread %d (%s) waited for %@d us in all, count %@d, in:%-6k", @waited, @waits);
    printf("\nHolders of those locks, the longest last:\n");
    /* json holder: pid lock tid thread locked_at stack held_us holds */
    printa("\n  pid %d, lock %A: thread %d (%s) held for %@d us in all, count %@d;\n  locked at %A, unlocked in:%-6k",
        @held, @holds);
    trunc(@stuck, waiting);
    printf("\nStill waiting: %d\n", waiting);
    /* json waiting: pid lock tid thread holder_tid? locked_at waits */
    printa("  pid %d, lock %A: thread %d (%s), which found that thread %d had locked it at %A\n", @stuck);
}
