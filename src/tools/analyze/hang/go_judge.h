/* Gives the verdict on a process's goroutines. */
#pragma once

#include "base/clock.h"
#include "managed/go/process.h"
#include "tools/analyze/hang/waiter.h"
#include "tools/analyze/verdict.h"

/* A wait for a lock that has lasted so long is no mere contention. */
#define GO_LONG_WAIT (500 * MILLISECOND)
/* How much of a live process's memory may be read to find goroutines that can never be woken. */
enum { GO_LIVE_SEARCH_LIMIT = 32 << 20 };

/* The worst first. */
enum go_finding {
    GO_FOUND_STANDSTILL,
    GO_FOUND_CYCLE,
    GO_FOUND_LOST_LOCK, /* nothing that can run could unlock it */
    GO_FOUND_STUCK_MAIN,
    GO_FOUND_HELD_LOCK,
    GO_FOUND_LEAK,
    GO_FOUND_CONTENTION,
    GO_FOUND_PARKED_MAIN, /* it waits for ever in one of the ways in which programs mean it to */
    GO_FOUND_UNTOLD_WAIT,
    GO_FOUND_NOTHING,
};

struct go_judgement {
    enum verdict verdict;
    enum go_finding finding;
    size_t count; /* of the goroutines of which that is true */
    struct {
        VECTOR_OF(const struct go_goroutine *);
    } examples; /* one for each of their stacks */
};

/* `shortest` is how long a goroutine must have waited to count, other than as a doubt; it may be 0. */
struct go_judgement go_judge(const struct go_process *process, uint64_t shortest, struct arena *arena);

/* Whether the thread sleeps in Go's scheduler, which says nothing of the program. */
bool go_thread_is_idle(const struct waiter *waiter);
