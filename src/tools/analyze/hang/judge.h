/* Gives the verdict on a wait graph. */
#pragma once

#include "tools/analyze/hang/waiter.h"
#include "tools/analyze/verdict.h"

struct judgement {
    enum verdict verdict;
    /* For a deadlock, the cycle; or in a standstill without one, the threads that wait for locks. For a dead owner or
     * a block, the chain, with the thread at its head last. */
    struct waiters chain;
    bool is_standstill; /* every thread waits for what only another of them could do */
    bool is_cycle;
    const char *runtime; /* whose own locks cannot be read; or NULL */
};

/* `own` are the threads of the process that is judged, whose owners have been found. */
struct judgement judge_waits(struct arena *arena, const struct waiters *own);

/* Follows a thread to the owner of what it waits for, and so on. Returns the thread at which that closes on itself, or
 * NULL. */
struct waiter *judge_follow(struct arena *arena, struct waiter *waiter, struct waiters *chain);

/* Whether the chain shows a pool that takes turns: it passes through one lock, whose holder waits for input. */
bool judge_is_turn(const struct waiters *chain);

/* Whether it is known what the thread waits for and, if that can have an owner, who it is. */
bool judge_understands(const struct waiter *waiter);
