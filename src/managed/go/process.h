/* What one look at a Go process has found: its goroutines, their stacks and what they wait for. */
#pragma once

#include "managed/go/runtime.h"

/* The runtime's own numbers, which it never reuses. */
enum go_status {
    GO_IDLE,
    GO_RUNNABLE,
    GO_RUNNING,
    GO_IN_SYSTEM_CALL,
    GO_WAITING,
    GO_DEAD = 6,
    GO_COPYING_STACK = 8,
    GO_PREEMPTED,
    GO_LEAKED,
    GO_DEAD_EXTRA,
};

enum go_wait {
    GO_WAIT_NONE, /* it runs, or is ready to */
    GO_WAIT_SYSTEM_CALL,
    GO_WAIT_C_CALL,
    GO_WAIT_SLEEP,
    GO_WAIT_NETWORK, /* for any descriptor that the runtime polls */
    GO_WAIT_OTHER,
    GO_WAIT_FOREVER, /* from here on, only another goroutine or a timer could end it. This is select {} or a nil
                        channel. */
    GO_WAIT_RECEIVE,
    GO_WAIT_SEND,
    GO_WAIT_SELECT,
    GO_WAIT_CONDITION,
    GO_WAIT_GROUP,
    GO_WAIT_MUTEX, /* from here on they are locks */
    GO_WAIT_READ_LOCK,
    GO_WAIT_WRITE_LOCK,
};

struct go_channel {
    const char *element_type; /* or NULL */
    uint64_t length, capacity;
};

/* Goroutines in one state, with one stack, that were started at one place. */
struct go_group {
    size_t index;
    uint64_t fingerprint; /* of what its members have in common */
    struct stack stack;   /* of the first member; empty if it runs and the process was not stopped */
    const char *state;    /* as Go's tracebacks have it, such as "chan receive" */
    enum go_wait wait;
    uint64_t object_slot;   /* how far above the stack pointer is the address of its lock or the like; or 0 */
    uint64_t object_offset; /* how far into the object that address is */
    bool is_system;         /* they are the runtime's own */
    bool hears_signals;     /* one of the channels is for them */
    bool may_have_timer;    /* one of the channels is for times */
    struct {
        VECTOR_OF(struct go_channel);
    } channels; /* the first few of the first member */
    struct {
        VECTOR_OF(struct go_goroutine *);
    } members;
};

/* All that changes when a goroutine runs. It has no padding. */
struct go_position {
    uint64_t id, sp, pc, fp, stack_end, waiting;
    uint32_t status;
    uint16_t reason, run_count;
};

struct go_goroutine {
    struct go_position at;
    uint64_t address, stack_start, m, creator_pc, start_pc;
    uint64_t parent_id;  /* 0 before Go 1.21 */
    uint64_t wait_since; /* the stamp that managed/go/collections.h describes; or 0 */
    uint64_t seen_since; /* by clock_now(): the end of the first look that found it in this very wait */
    uint64_t waited;     /* nanoseconds, at the least; 0 if nothing is known */
    uint64_t estimate;   /* nanoseconds since the stamp, as Go's tracebacks give it; or 0 */
    struct go_group *group;
    const uint64_t *objects; /* the addresses of its channels, or of its lock or the like */
    uint32_t object_count;
    uint32_t slot;  /* in the runtime's list */
    pid_t thread;   /* that it runs on, as the snapshot numbers them; or 0 */
    bool is_locked; /* to a thread */
    bool is_timed;  /* a pending timer will send on one of its channels */
    bool is_stuck;  /* nothing can ever wake it */
    bool is_in_cycle;
    const struct go_goroutine *waits_on; /* another stuck one that has its object, if one was found */
};

enum go_search {
    GO_SEARCH_NONE, /* none was made, or needed */
    GO_SEARCH_DONE,
    GO_SEARCH_TOO_LARGE,
    GO_SEARCH_UNREADABLE,
};

/* The runtime, and the stacks and words of the groups, last only as long as the snapshot. A later look needs neither.
 */
struct go_process {
    struct go_runtime runtime;
    const char *problem; /* why some or all goroutines are missing; or NULL */
    struct {
        VECTOR_OF(struct go_goroutine); /* in the order of the runtime's list, without those that have ended */
    } goroutines;
    struct {
        VECTOR_OF(struct go_group *);
    } groups;
    uint64_t watched;    /* nanoseconds since the first of the looks that led to this one; 0 if this is it */
    uint64_t first_look; /* by clock_now(): when that ended */
    bool is_standstill; /* all of the program's goroutines wait for each other, and there is no timer or other thread */
    enum go_search search;
    uint64_t bytes_searched;
    uint64_t reasons;    /* the address of the runtime's words for waits, once found */
    size_t object_count; /* of all goroutines together */
    struct arena arena;
};

/* What a look is given. Each may be left zero. */
struct go_request {
    /* An earlier look at the same process. It tells who has not run since, and spares the reading of their stacks. */
    const struct go_process *earlier;
    const struct stack *thread_stacks; /* one for each thread; NULL if the process has not been stopped */
    uint64_t search_limit;             /* how many bytes may be read to find who can never be woken */
    struct regions *pages_read; /* gains the pages that the same findings would need, other than the snapshot's own */
};

static inline bool go_wait_is_for_goroutine(enum go_wait wait)
{
    return wait >= GO_WAIT_FOREVER;
}

static inline bool go_wait_is_for_lock(enum go_wait wait)
{
    return wait >= GO_WAIT_MUTEX;
}

static inline bool go_wait_is_for_channel(enum go_wait wait)
{
    return wait >= GO_WAIT_RECEIVE && wait <= GO_WAIT_SELECT;
}

static inline bool go_is_parked(const struct go_goroutine *goroutine)
{
    return goroutine->at.status == GO_WAITING || goroutine->at.status == GO_LEAKED;
}
