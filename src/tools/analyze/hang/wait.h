/* What one thread waits for. */
#pragma once

#include "target/process/procfs.h"
#include "target/unwind/unwind.h"

enum wait_kind {
    WAIT_NONE,  /* it runs */
    WAIT_INPUT, /* accept(), poll() and their kin: how an idle server waits */
    WAIT_CALL,  /* any other system call */
    WAIT_CONDITION,
    WAIT_SEMAPHORE,
    WAIT_BARRIER,
    WAIT_FUTEX, /* of no known kind, or another wait that is not understood */
    WAIT_JOIN,
    WAIT_PIPE,
    WAIT_CHILD,
    WAIT_MUTEX, /* from here on they are locks */
    WAIT_READ_WRITE_LOCK,
    WAIT_ONCE,
    WAIT_FILE_LOCK,
};

/* Whether it waits for something to come from outside the process, or to be taken. */
enum wait_direction { DIRECTION_NONE, DIRECTION_IN, DIRECTION_OUT };

struct wait {
    enum wait_kind kind;
    const char *object; /* in words, such as "mutex accounts+40"; for a plain system call, NULL */
    uint64_t address;   /* of the object, or 0 */
    enum wait_direction direction;
    bool is_timed;
    bool needs_own_thread; /* no timeout and no other process can end it */
    bool handler_may_end;  /* it reads a pipe to which a signal handler of its process may write */
    bool is_parked;        /* in the way in which Rust's pools wait for work, perhaps with a lock held */
    bool may_change_hands; /* it is one of glibc's locks, and names no owner now */
    bool may_be_lock;      /* it is a runtime's lock with no known holder, and such also serve as signals */
    bool is_turn;          /* for a lock that threads take in turns so as to run at all */
    bool is_idle;          /* a runtime's own thread has no work */
    bool is_shared;        /* the owner may be in another process */
    pid_t owner;           /* a thread, by its inner id; or 0 */
    unsigned readers;      /* of a read-write lock, which does not record who they are */
    struct ids processes;  /* any thread of these could end the wait */
};

static inline bool wait_is_for_lock(const struct wait *wait)
{
    return wait->kind >= WAIT_MUTEX;
}

/* The kind's name in JSON reports, which must never change. */
const char *wait_key(enum wait_kind kind);
