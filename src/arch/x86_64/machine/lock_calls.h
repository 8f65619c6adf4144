/* The locks of the C libraries, as the plockstat provider and its probes both know them. This header is compiled to
 * BPF.
 *
 * No instruction of a library means "acquired" or "blocks". So a probe has a site at each step of a call that its event
 * depends on, and probe/common/lock_call.c follows the call from step to step. */
#pragma once

enum lock_step {
    LOCK_ENTERS,
    LOCK_SPINS, /* an instruction that only a spinning loop has */
    LOCK_CALLS, /* a function that waits, if it is given a word of the lock */
    LOCK_ASKS,  /* the next instruction is a system call, which may be to wait on such a word */
    LOCK_LEAVES,
};

/* In the order in which they fire at one instruction. */
enum lock_event { LOCK_SPIN, LOCK_SPUN, LOCK_BLOCK, LOCK_BLOCKED, LOCK_ACQUIRE, LOCK_RELEASE, LOCK_ERROR };

/* What a function does, and to which kind of lock. */
enum lock_trait {
    LOCK_IS_SHARED = 1 << 0, /* it is an rwlock */
    LOCK_WRITES = 1 << 1,
    LOCK_TRIES = 1 << 2,
    LOCK_UNLOCKS = 1 << 3,
    LOCK_AWAITS_CONDITION = 1 << 4, /* the lock is its second argument, and it lets go of that for a while */
    LOCK_HAS_NO_ERRNO = 1 << 5,     /* its results are those of <threads.h> */
    LOCK_OF_MUSL = 1 << 6,
};

/* Where a site leaves the probe's arguments, among the thread's registers in the scratch area. */
enum { LOCK_REGISTER_ADDRESS = 29, LOCK_REGISTER_MANNER, LOCK_REGISTER_OUTCOME };

/* The sizes are the ABI's. How deeply a mutex is held counts from 1 in glibc, and from 0 in musl. */
enum {
    MUTEX_BYTES = 40,
    RWLOCK_BYTES = 56,
    GLIBC_MUTEX_DEPTH = 4,
    GLIBC_RWLOCK_WRITER = 24,
    MUSL_MUTEX_DEPTH = 20,
    MUSL_RWLOCK_WRITTEN = 0x7fffffff, /* in its first word */
};
