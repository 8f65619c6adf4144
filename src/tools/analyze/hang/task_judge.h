/* Gives the verdict on a process's tasks. */
#pragma once

#include "base/clock.h"
#include "managed/tasks.h"
#include "tools/analyze/hang/waiter.h"
#include "tools/analyze/verdict.h"

/* A wait for a lock that has lasted so long is no mere contention. */
#define TASK_LONG_WAIT (500 * MILLISECOND)
/* How much of a live process's memory may be read to find tasks that can never be woken. */
enum { TASK_LIVE_SEARCH_LIMIT = 32 << 20 };

/* The worst first. */
enum task_finding {
    FOUND_STANDSTILL,
    FOUND_CYCLE,
    FOUND_LOST_LOCK, /* nothing that can run could unlock it */
    FOUND_STUCK_MAIN,
    FOUND_HELD_LOCK,
    FOUND_LEAK,
    FOUND_CONTENTION,
    FOUND_PARKED_MAIN, /* it waits for ever in one of the ways in which programs mean it to */
    FOUND_UNTOLD_WAIT,
    FOUND_NOTHING,
};

struct task_judgement {
    enum verdict verdict;
    enum task_finding finding;
    size_t count; /* of the tasks of which that is true */
    struct {
        VECTOR_OF(const struct managed_task *);
    } examples; /* one for each of their stacks */
};

/* `shortest` is how long a task must have waited to count, other than as a doubt; it may be 0. */
struct task_judgement task_judge(const struct managed_tasks *process, uint64_t shortest, struct arena *arena);

/* Whether the thread sleeps in a runtime's scheduler, which says nothing of the program. */
bool task_thread_is_idle(const struct waiter *waiter);
