/* The call's arguments and the memory around its address decide, since musl is mostly stripped. An object that does not
 * fit all that is known of its kind is not recognised. musl records no owner of a normal mutex or a read-write lock. */
#include "tools/analyze/hang/musl_wait.h"

#include "machine/stack_frame.h"

#include <errno.h>
#include <linux/futex.h>

/* Offsets, in bytes, as musl's pthread_impl.h has them. */
enum { MUTEX_LOCK = 4, MUTEX_WAITERS = 8 };
enum { CONDITION_HEAD = 8, CONDITION_SEQUENCE = 8, NODE_PREVIOUS = 0, NODE_STATE = 16, NODE_WORD = 20 };
enum { BARRIER_LIMIT = 8, BARRIER_COUNT = 12, BARRIER_ROUND = 24, ROUND_LAST = 4, ROUND_FINISHED = 12 };
enum { LARGEST_STATE_OFFSET = 96 };

enum { TYPE_INHERIT = 8, TYPE_OWNED = 15, TYPE_SHARED = 128 };
enum { NODE_ASLEEP = 2, NODE_SIGNALLED = 1, ONCE_AWAITED = 3, STREAM_AWAITED = 1 << 30, MOST_WAITERS = 1 << 16 };

static uint64_t pointer_at(const struct futex *futex, uint64_t address)
{
    return snapshot_integer(futex->snapshot, address, WORD_BYTES);
}

static uint32_t word_at(const struct futex *futex, uint64_t address)
{
    return snapshot_integer(futex->snapshot, address, sizeof(uint32_t));
}

static bool is_count(uint32_t number)
{
    return number > 0 && number <= HIGHEST_THREAD_ID;
}

static struct wait mutex_wait(const struct futex *futex, uint64_t mutex)
{
    uint32_t type = word_at(futex, mutex);
    struct wait wait = futex_object(futex, WAIT_MUTEX, "mutex", mutex);
    wait.is_shared = type & TYPE_SHARED;
    wait.owner = type & TYPE_OWNED ? (pid_t)(word_at(futex, mutex + MUTEX_LOCK) & FUTEX_TID_MASK) : 0;
    return wait;
}

static bool find_mutex(const struct futex *futex, struct wait *out)
{
    uint32_t type = futex_word(futex, -MUTEX_LOCK);
    uint32_t holder = futex->expected & FUTEX_TID_MASK;
    bool is_awaited = futex->command == FUTEX_LOCK_PI ? type & TYPE_INHERIT
                                                      : futex->expected & FUTEX_WAITERS &&
                                                            (type & TYPE_OWNED ? is_count(holder) : holder == EBUSY) &&
                                                            is_count(futex_word(futex, MUTEX_WAITERS - MUTEX_LOCK));
    if (futex->address % WORD_BYTES != MUTEX_LOCK || type & ~(TYPE_OWNED | TYPE_SHARED) || !is_awaited)
        return false;
    *out = mutex_wait(futex, futex->address - MUTEX_LOCK);
    return true;
}

static bool is_held_and_inherits(const struct futex *futex, uint64_t mutex)
{
    uint32_t type = word_at(futex, mutex);
    return mutex % WORD_BYTES == 0 && type & TYPE_INHERIT && !(type & ~(TYPE_OWNED | TYPE_SHARED)) &&
           is_count(word_at(futex, mutex + MUTEX_LOCK) & FUTEX_TID_MASK) &&
           word_at(futex, mutex + MUTEX_LOCK) & FUTEX_WAITERS;
}

/* When the kernel refuses a priority-inheriting mutex, musl sleeps for ever on a word of its own stack. */
static bool find_refused_mutex(const struct futex *futex, struct wait *out)
{
    uint64_t mutex = !futex->expected && futex_is_on_stack(futex) ? futex_find_pointer(futex, is_held_and_inherits) : 0;
    if (mutex)
        *out = mutex_wait(futex, mutex);
    return mutex != 0;
}

/* Both are a value, the number of waiters and a flag. A semaphore's flag is set if it is private, and a lock's if it is
 * shared. A lock's value counts readers, or has every bit set for a writer. */
static bool find_semaphore_or_lock(const struct futex *futex, struct wait *out)
{
    uint32_t flag = futex_word(futex, 8);
    uint32_t holders = futex->expected & INT32_MAX;
    if (!(futex->expected & FUTEX_WAITERS) || !is_count(futex_word(futex, 4)) || flag & ~FUTEX_PRIVATE_FLAG)
        return false;
    if (futex->is_private == (flag != 0)) {
        *out = futex_object(futex, WAIT_SEMAPHORE, "semaphore", futex->address);
        return holders == 0 || holders == INT32_MAX;
    }
    *out = futex_object(futex, WAIT_READ_WRITE_LOCK, "read-write lock", futex->address);
    out->readers = holders == INT32_MAX ? 0 : holders;
    return futex->address % WORD_BYTES == 0 && holders;
}

/* Each waiter sleeps on a node in its own frame. Returns the first of the list, to which the variable points. */
static uint64_t first_node(const struct futex *futex)
{
    uint64_t node = futex->address - NODE_WORD;
    for (int count = 0; count < MOST_WAITERS && pointer_at(futex, node + NODE_PREVIOUS); count++)
        node = pointer_at(futex, node + NODE_PREVIOUS);
    return node;
}

static bool is_own_condition(const struct futex *futex, uint64_t address)
{
    uint64_t head = pointer_at(futex, address + CONDITION_HEAD);
    return address % WORD_BYTES == 0 && head && !pointer_at(futex, address) &&
           word_at(futex, head + NODE_WORD) == NODE_ASLEEP && address != futex->address - NODE_WORD &&
           head == first_node(futex);
}

static bool find_condition(const struct futex *futex, struct wait *out)
{
    uint64_t shared = futex->address - CONDITION_SEQUENCE;
    if (!futex->is_private && pointer_at(futex, shared) == UINT64_MAX && is_count(futex_word(futex, 4))) {
        *out = futex_object(futex, WAIT_CONDITION, "condition variable", shared);
        return true;
    }
    if (futex->expected != NODE_ASLEEP || futex->address % WORD_BYTES != NODE_WORD % WORD_BYTES ||
        !futex_is_on_stack(futex))
        return false;
    /* Those that were signalled together take the mutex in turn. */
    if (futex_word(futex, NODE_STATE - NODE_WORD) == NODE_SIGNALLED) {
        *out = (struct wait){WAIT_MUTEX, "the mutex of a condition variable that was signalled"};
        return true;
    }
    uint64_t condition = futex_find_pointer(futex, is_own_condition);
    if (condition)
        *out = futex_object(futex, WAIT_CONDITION, "condition variable", condition);
    return condition != 0;
}

/* The first thread at a private barrier keeps the state of the round in its frame. */
static uint64_t barrier_round(const struct futex *futex)
{
    return futex->address - (futex->expected ? ROUND_FINISHED : ROUND_LAST);
}

static bool is_own_barrier(const struct futex *futex, uint64_t address)
{
    return pointer_at(futex, address + BARRIER_ROUND) == barrier_round(futex) &&
           is_count(word_at(futex, address + BARRIER_LIMIT)) && !pointer_at(futex, address + BARRIER_COUNT);
}

/* A round is the number of later arrivals, whether the last has come, how many sleep, and whether the first does. */
static bool find_barrier(const struct futex *futex, struct wait *out)
{
    if (futex->is_timed)
        return false;
    if (!futex->is_private) {
        uint32_t limit = futex_word(futex, BARRIER_LIMIT - BARRIER_COUNT);
        *out = futex_object(futex, WAIT_BARRIER, "barrier", futex->address - BARRIER_COUNT);
        return limit > INT32_MAX && is_count(limit & INT32_MAX) && is_count(futex_word(futex, 4));
    }
    uint32_t round[4];
    if (futex->expected > 1 || !snapshot_read(futex->snapshot, barrier_round(futex), round, sizeof round) || round[1] ||
        round[0] > HIGHEST_THREAD_ID || round[2] > round[0] ||
        (futex->expected ? !futex_is_on_stack(futex) : !round[2]))
        return false;
    uint64_t barrier = futex_find_pointer(futex, is_own_barrier);
    *out = barrier ? futex_object(futex, WAIT_BARRIER, "barrier", barrier) : (struct wait){WAIT_BARRIER, "a barrier"};
    return true;
}

/* The lock of a FILE is its owner's id. Those of malloc() and the like are a sign bit and a count of contenders. */
static bool find_bare_word(const struct futex *futex, struct wait *out)
{
    uint32_t number = futex->expected & FUTEX_TID_MASK;
    if (futex->is_timed || !futex->is_private || !is_count(number))
        return false;
    if (futex->expected == ONCE_AWAITED) {
        *out = futex_object(futex, WAIT_ONCE, "one-time initialization", futex->address);
    } else if (futex->expected - number == STREAM_AWAITED) {
        *out = futex_object(futex, WAIT_MUTEX, "stream lock", futex->address);
        out->owner = (pid_t)number;
    } else if (futex->expected - number == FUTEX_WAITERS) {
        *out = futex_object(futex, WAIT_MUTEX, "lock", futex->address);
    } else {
        return false;
    }
    return true;
}

bool musl_wait_examine(const struct futex *futex, struct wait *out)
{
    if (futex->command != FUTEX_WAIT)
        return futex->command == FUTEX_LOCK_PI && find_mutex(futex, out);
    return find_mutex(futex, out) || find_semaphore_or_lock(futex, out) || find_condition(futex, out) ||
           (futex->expected <= NODE_ASLEEP && futex_find_join(futex, LARGEST_STATE_OFFSET, out)) ||
           find_barrier(futex, out) || find_refused_mutex(futex, out) || find_bare_word(futex, out);
}
