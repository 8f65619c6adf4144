/* What one look has found of the tasks that a runtime schedules itself, such as Go's goroutines: their stacks, and what
 * they wait for. */
#pragma once

#include "target/unwind/frame.h"

enum task_wait {
    TASK_WAIT_NONE, /* it runs, or is ready to */
    TASK_WAIT_SYSTEM_CALL,
    TASK_WAIT_C_CALL,
    TASK_WAIT_SLEEP,
    TASK_WAIT_NETWORK, /* for any descriptor that the runtime polls */
    TASK_WAIT_OTHER,
    TASK_WAIT_FOREVER, /* from here on, only another task or a timer could end it. This is select {} or a nil
                        channel. */
    TASK_WAIT_RECEIVE,
    TASK_WAIT_SEND,
    TASK_WAIT_SELECT,
    TASK_WAIT_CONDITION,
    TASK_WAIT_GROUP,
    TASK_WAIT_MUTEX, /* from here on they are locks */
    TASK_WAIT_READ_LOCK,
    TASK_WAIT_WRITE_LOCK,
};

struct task_channel {
    const char *element_type; /* or NULL */
    uint64_t length, capacity;
};

/* Tasks in one state, with one stack, that were started at one place. */
struct task_group {
    size_t index;
    uint64_t fingerprint; /* of what its members have in common */
    struct stack stack;   /* of the first member; empty if it runs and the process was not stopped */
    const char *state;    /* as the runtime's tracebacks have it, such as "chan receive" */
    enum task_wait wait;
    uint64_t object_slot;   /* how far above the stack pointer is the address of its lock or the like; or 0 */
    uint64_t object_offset; /* how far into the object that address is */
    bool is_system;         /* they are the runtime's own */
    bool hears_signals;     /* one of the channels is for them */
    bool may_have_timer;    /* one of the channels is for times */
    struct {
        VECTOR_OF(struct task_channel);
    } channels; /* the first few of the first member */
    struct {
        VECTOR_OF(struct managed_task *);
    } members;
};

/* All that changes when a task runs. It has no padding. */
struct task_position {
    uint64_t id, sp, pc, fp, stack_end, waiting;
    uint32_t status; /* the runtime's own number */
    uint16_t reason, run_count;
};

struct managed_task {
    struct task_position at;
    uint64_t address, stack_start, m, creator_pc, start_pc;
    uint64_t parent_id;  /* or 0 */
    uint64_t wait_since; /* the runtime's own stamp; or 0 */
    uint64_t seen_since; /* by clock_now(): the end of the first look that found it in this very wait */
    uint64_t waited;     /* nanoseconds, at the least; 0 if nothing is known */
    uint64_t estimate;   /* nanoseconds since the stamp, as the runtime's tracebacks give it; or 0 */
    struct task_group *group;
    const uint64_t *objects; /* the addresses of its channels, or of its lock or the like */
    uint32_t object_count;
    uint32_t slot; /* in the runtime's list */
    pid_t thread;  /* that it runs on, as the snapshot numbers them; or 0 */
    bool is_main;
    bool is_running;
    bool is_locked; /* to a thread */
    bool is_timed;  /* a pending timer will send on one of its channels */
    bool is_stuck;  /* nothing can ever wake it */
    bool is_in_cycle;
    const struct managed_task *waits_on; /* another stuck one that has its object, if one was found */
};

enum task_search {
    TASK_SEARCH_NONE, /* none was made, or needed */
    TASK_SEARCH_DONE,
    TASK_SEARCH_TOO_LARGE,
    TASK_SEARCH_UNREADABLE,
};

/* The module, and the stacks and words of the groups, last only as long as the snapshot. A later look needs neither. */
struct managed_tasks {
    const struct module *module; /* that has the runtime */
    void *state;
    const char *problem; /* why some or all tasks are missing; or NULL */
    struct {
        VECTOR_OF(struct managed_task); /* in the order of the runtime's list, without those that have ended */
    } tasks;
    struct {
        VECTOR_OF(struct task_group *);
    } groups;
    uint64_t watched;    /* nanoseconds since the first of the looks that led to this one; 0 if this is it */
    uint64_t first_look; /* by clock_now(): when that ended */
    bool is_standstill;  /* all of the program's tasks wait for each other, and there is no timer or other thread */
    enum task_search search;
    uint64_t bytes_searched;
    size_t object_count; /* of all tasks together */
    struct arena arena;
};

/* What a look is given. Each may be left zero. */
struct task_request {
    /* An earlier look at the same process. It tells who has not run since, and spares the reading of their stacks. */
    const struct managed_tasks *earlier;
    const struct stack *thread_stacks; /* one for each thread; NULL if the process has not been stopped */
    uint64_t search_limit;             /* how many bytes may be read to find who can never be woken */
    struct regions *pages_read; /* gains the pages that the same findings would need, other than the snapshot's own */
};

enum task_frame_kind {
    TASK_FRAME_FOREIGN,
    TASK_FRAME_OWN,  /* of the runtime's language, whose stacks lie in its heap */
    TASK_FRAME_IDLE, /* the same, and a thread whose innermost it is sleeps in the scheduler */
};

static inline bool task_wait_is_for_task(enum task_wait wait)
{
    return wait >= TASK_WAIT_FOREVER;
}

static inline bool task_wait_is_for_lock(enum task_wait wait)
{
    return wait >= TASK_WAIT_MUTEX;
}

static inline bool task_wait_is_for_channel(enum task_wait wait)
{
    return wait >= TASK_WAIT_RECEIVE && wait <= TASK_WAIT_SELECT;
}

/* For SCOPED. */
void managed_tasks_release(struct managed_tasks **tasks);
