/* The call's arguments and the memory around its address decide, since a static program may have no symbols, and since
 * glibc's entry points often leave the stack by a tail call. Mutexes and read-write locks are as <bits/struct_mutex.h>
 * and <bits/struct_rwlock.h> have them, which cannot change because of static initialisers. An object that does not fit
 * all that is known of its kind is not recognised. */
#include "tools/analyze/hang/glibc_wait.h"

#include "machine/stack_frame.h"

#include <linux/futex.h>
#include <pthread.h>

enum { KIND_ROBUST = 16, KIND_INHERIT = 32, KIND_PROTECT = 64, KIND_SHARED = 128, KIND_BITS = 0x3f3 };
enum { CONTENDED = 2, CEILING_SHIFT = 19 };
enum { WRITE_PHASE = 1, WRITE_LOCKED = 2, READERS_WAIT = 4, READER_SHIFT = 3, FUTEX_USED = 2 };
enum { WAITER_SHIFT = 3, ONCE_STATE = 3, ONCE_RUNS = 1, MOST_FORKS = 1 << 12, LARGEST_RECORD = 2304 };

static uint32_t sharing_flag(const struct futex *futex)
{
    return futex->is_private ? 0 : FUTEX_PRIVATE_FLAG;
}

static bool read_mutex(const struct futex *futex, uint64_t address, struct __pthread_mutex_s *out)
{
    return address % 4 == 0 && snapshot_read(futex->snapshot, address, out, offsetof(__typeof__(*out), __spins)) &&
           !(out->__kind & ~KIND_BITS);
}

static struct wait mutex_wait(const struct futex *futex, uint64_t address)
{
    struct __pthread_mutex_s mutex = {0};
    read_mutex(futex, address, &mutex);
    struct wait wait = futex_object(futex, WAIT_MUTEX, "mutex", address);
    wait.is_shared = mutex.__kind & KIND_SHARED;
    wait.owner = mutex.__kind & (KIND_ROBUST | KIND_INHERIT) ? mutex.__lock & FUTEX_TID_MASK : mutex.__owner;
    return wait;
}

static bool is_awaited_mutex(const struct futex *futex, const struct __pthread_mutex_s *mutex)
{
    if (futex->command == FUTEX_LOCK_PI || futex->command == FUTEX_LOCK_PI2)
        return mutex->__kind & KIND_INHERIT;
    if (mutex->__kind & KIND_ROBUST)
        return futex->expected & FUTEX_WAITERS;
    uint32_t state = mutex->__kind & KIND_PROTECT ? futex->expected % (1 << CEILING_SHIFT) : futex->expected;
    return state == CONTENDED && mutex->__nusers > 0 && mutex->__owner > 0 && mutex->__owner <= HIGHEST_THREAD_ID &&
           futex->is_private == !(mutex->__kind & KIND_SHARED);
}

static bool find_mutex(const struct futex *futex, struct wait *out)
{
    struct __pthread_mutex_s mutex;
    if (!read_mutex(futex, futex->address, &mutex) || !is_awaited_mutex(futex, &mutex))
        return false;
    *out = mutex_wait(futex, futex->address);
    return true;
}

static bool is_held_and_inherits(const struct futex *futex, uint64_t address)
{
    struct __pthread_mutex_s mutex;
    return read_mutex(futex, address, &mutex) && (mutex.__kind & KIND_INHERIT) && mutex.__owner > 0 &&
           mutex.__count == 1 && (mutex.__lock & FUTEX_TID_MASK) == mutex.__owner;
}

static bool is_kind_of_such_mutex(const struct futex *futex, uint64_t address)
{
    return is_held_and_inherits(futex, address - offsetof(struct __pthread_mutex_s, __kind));
}

/* When the kernel refuses a priority-inheriting mutex, for a deadlock or a dead owner, glibc sleeps for ever on a word
 * of its own stack. It still has a pointer to the mutex's kind, or to the mutex. */
static bool find_refused_mutex(const struct futex *futex, struct wait *out)
{
    if (futex->expected || !futex_is_on_stack(futex))
        return false;
    uint64_t kind = futex_find_pointer(futex, is_kind_of_such_mutex);
    uint64_t address =
        kind ? kind - offsetof(struct __pthread_mutex_s, __kind) : futex_find_pointer(futex, is_held_and_inherits);
    if (address)
        *out = mutex_wait(futex, address);
    return address != 0;
}

/* A thread waits on one of three words, and the alignment and the expected value tell which. */
static bool find_read_write_lock(const struct futex *futex, struct wait *out)
{
    struct __pthread_rwlock_arch_t lock;
    uint64_t address = futex->address;
    bool is_on_count = futex->expected >> READER_SHIFT;
    if (is_on_count ? !(futex->expected & READERS_WAIT) || address % 8 : futex->expected >> 1 != FUTEX_USED >> 1)
        return false;
    if (address % 8)
        address -= offsetof(__typeof__(lock), __writers_futex);
    else if (!is_on_count)
        address -= offsetof(__typeof__(lock), __wrphase_futex);
    if (!snapshot_read(futex->snapshot, address, &lock, sizeof lock) || lock.__pad3 || lock.__pad4 ||
        lock.__shared != !futex->is_private || lock.__flags > PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP ||
        !(lock.__readers & WRITE_LOCKED) || (unsigned)lock.__cur_writer > HIGHEST_THREAD_ID)
        return false;
    *out = futex_object(futex, WAIT_READ_WRITE_LOCK, "read-write lock", address);
    out->is_shared = lock.__shared;
    out->owner = lock.__cur_writer;
    out->readers = lock.__readers & WRITE_PHASE ? 0 : lock.__readers >> READER_SHIFT;
    return true;
}

/* A semaphore is a count of 0, the number of waiters, and whether it is shared. */
static bool find_semaphore(const struct futex *futex, struct wait *out)
{
    uint32_t waiters = futex_word(futex, 4);
    if (futex->expected || futex->address % 8 || !waiters || waiters > HIGHEST_THREAD_ID ||
        futex_word(futex, 8) != sharing_flag(futex))
        return false;
    *out = futex_object(futex, WAIT_SEMAPHORE, "semaphore", futex->address);
    return true;
}

/* A barrier is how many have arrived, how many have been let through, how many it takes, and whether it is shared. */
static bool find_barrier(const struct futex *futex, struct wait *out)
{
    uint32_t waiting = futex_word(futex, -4) - futex->expected;
    uint32_t needed = futex_word(futex, 4);
    if (futex->command != FUTEX_WAIT || futex->is_timed || !waiting || waiting >= needed ||
        needed > HIGHEST_THREAD_ID || futex->expected % needed || futex_word(futex, 8) != sharing_flag(futex))
        return false;
    *out = futex_object(futex, WAIT_BARRIER, "barrier", futex->address - sizeof(uint32_t));
    return true;
}

/* What pthread_cond_wait() keeps on its stack while it sleeps, for the handler that runs if the thread is cancelled. */
struct condition_waiter {
    uint64_t sequence; /* its place among the waiters, above a bit for its group */
    uint64_t condition, mutex;
};

/* Each group of waiters has a word. The two come after the number of waiters. */
static bool is_condition_waiter(const struct futex *futex, uint64_t address)
{
    struct condition_waiter waiter;
    struct futex at_record = *futex;
    at_record.address = address;
    if (!futex_is_on_stack(&at_record) || !snapshot_read(futex->snapshot, address, &waiter, sizeof waiter))
        return false;
    uint64_t words = futex->address - waiter.sequence % 2 * sizeof(uint32_t);
    uint64_t offset = words - waiter.condition;
    return offset > 2 * WORD_BYTES && offset < sizeof(pthread_cond_t) && offset % WORD_BYTES == 0 && waiter.mutex &&
           snapshot_integer(futex->snapshot, words - sizeof(uint32_t), 4) >> WAITER_SHIFT &&
           snapshot_integer(futex->snapshot, waiter.condition, 8) / 2 > waiter.sequence / 2;
}

/* The layout of a condition variable differs between builds of one version of glibc, so the futex's address does not
 * give the variable's. The waiter's own record does. */
static bool find_condition(const struct futex *futex, struct wait *out)
{
    uint64_t record = futex_find_pointer(futex, is_condition_waiter);
    if (record)
        *out = futex_object(
            futex, WAIT_CONDITION, "condition variable",
            snapshot_integer(futex->snapshot, record + offsetof(struct condition_waiter, condition), WORD_BYTES));
    return record != 0;
}

/* A joiner waits on the thread's id in some builds, and on a word for its state in others. The kernel wakes it. */
static bool find_join(const struct futex *futex, struct wait *out)
{
    return !futex->is_private && futex->expected && futex_find_join(futex, LARGEST_RECORD, out);
}

/* The rest are bare words. The lock of a FILE records its owner as a pthread_t. Those of malloc() and the like record
 * nothing. The control word of pthread_once() counts forks above its state. */
static bool find_bare_word(const struct futex *futex, struct wait *out)
{
    if (futex->command != FUTEX_WAIT || futex->is_timed || !futex->is_private)
        return false;
    if (futex->expected == CONTENDED) {
        pid_t writer = c_library_thread_id(futex->snapshot, futex->library,
                                           snapshot_integer(futex->snapshot, futex->address + 8, WORD_BYTES));
        *out = futex_object(futex, WAIT_MUTEX, writer > 0 ? "stream lock" : "lock", futex->address);
        out->owner = writer > 0 ? writer : 0;
        out->may_change_hands = !out->owner;
        return true;
    }
    if ((futex->expected & ONCE_STATE) != ONCE_RUNS || futex->expected > MOST_FORKS)
        return false;
    *out = futex_object(futex, WAIT_ONCE, "one-time initialization", futex->address);
    return true;
}

bool glibc_wait_examine(const struct futex *futex, struct wait *out)
{
    /* Without a timeout, glibc always names the real-time clock. Rust does not. */
    if (futex->command == FUTEX_WAIT_BITSET && !futex->is_timed && !futex->is_by_real_time)
        return false;
    return find_condition(futex, out) || find_mutex(futex, out) || find_join(futex, out) || find_barrier(futex, out) ||
           find_read_write_lock(futex, out) || find_semaphore(futex, out) || find_refused_mutex(futex, out) ||
           find_bare_word(futex, out);
}
