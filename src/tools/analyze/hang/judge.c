#include "tools/analyze/hang/judge.h"

enum { LONG_CHAIN = 2 };

static bool is_among(const struct waiters *waiters, const struct waiter *waiter)
{
    VECTOR_EACH(each, waiters)
        if (*each == waiter)
            return true;
    return false;
}

/* Of several owners, prefers one that itself waits for a lock. */
static struct waiter *next_in_chain(const struct waiter *waiter)
{
    VECTOR_EACH(owner, &waiter->owners)
        if (*owner != waiter && wait_is_for_lock(&(*owner)->wait))
            return *owner;
    VECTOR_EACH(owner, &waiter->owners)
        if (*owner != waiter)
            return *owner;
    return waiter->owners.count ? waiter->owners.items[0] : NULL;
}

struct waiter *judge_follow(struct arena *arena, struct waiter *waiter, struct waiters *chain)
{
    for (chain->count = 0; waiter && !is_among(chain, waiter); waiter = next_in_chain(waiter))
        VECTOR_PUSH(arena, chain, waiter);
    return waiter;
}

bool judge_is_turn(const struct waiters *chain)
{
    size_t locks = 0;
    VECTOR_EACH(each, chain) {
        const struct wait *wait = &(*each)->wait;
        if (locks && (wait->kind == WAIT_INPUT || (wait->kind == WAIT_PIPE && wait->direction == DIRECTION_IN)))
            return locks == 1;
        locks += wait_is_for_lock(wait);
    }
    return false;
}

bool judge_understands(const struct waiter *waiter)
{
    const struct wait *wait = &waiter->wait;
    bool is_core = !waiter->snapshot->process;
    if (wait->kind == WAIT_FUTEX || wait->may_be_lock || waiter->has_unseen_owner)
        return false;
    if (wait_is_for_lock(wait))
        return waiter->owners.count || waiter->owner_is_dead;
    /* A core does not tell who has the other end of a pipe, nor what a child does. */
    return !is_core ||
           (wait->kind != WAIT_CHILD && wait->direction != DIRECTION_OUT && waiter->thread->extent != REGISTERS_NONE);
}

static bool find_stuck(struct arena *arena, const struct waiters *own, struct judgement *out)
{
    VECTOR_EACH(each, own) {
        if (!(*each)->is_stuck)
            continue;
        struct waiter *closing = judge_follow(arena, *each, &out->chain);
        if (closing)
            judge_follow(arena, closing, &out->chain);
        out->is_cycle = closing != NULL;
        out->verdict = closing ? VERDICT_DEADLOCK : VERDICT_DEAD_OWNER;
        return true;
    }
    return false;
}

/* This needs no owners. But a signal handler may post a semaphore, and some signal a condition variable. */
static bool find_standstill(struct arena *arena, const struct waiters *own, struct judgement *out)
{
    if (!out->is_standstill)
        return false;
    VECTOR_EACH(each, own)
        if (wait_is_for_lock(&(*each)->wait) || (*each)->wait.kind == WAIT_BARRIER)
            VECTOR_PUSH(arena, &out->chain, *each);
    if (!out->chain.count)
        return false;
    VECTOR_EACH(each, own)
        (*each)->is_stuck = true;
    out->verdict = VERDICT_DEADLOCK;
    return true;
}

/* How far a chain is from healthy; 0 if it is. One lock whose holder runs is mere contention. A chain that ends in
 * doubt shows nothing. */
static size_t severity(const struct waiters *chain)
{
    const struct waiter *head = NULL;
    size_t locks = 0;
    size_t turns = 0;
    VECTOR_EACH(each, chain) {
        head = *each;
        locks += wait_is_for_lock(&head->wait);
        turns += head->wait.is_turn;
    }
    if (!head)
        return 0;
    locks -= head->wait.kind == WAIT_NONE ? turns : 0;
    if (head->thread->is_uninterruptible)
        return locks + 1;
    if (!judge_understands(head) || judge_is_turn(chain))
        return 0;
    return locks >= LONG_CHAIN || (head->wait.kind != WAIT_NONE && head->wait.kind != WAIT_INPUT) ? locks : 0;
}

static bool find_block(struct arena *arena, const struct waiters *own, struct judgement *out)
{
    size_t worst = 0;
    struct waiter *worst_start = NULL;
    VECTOR_EACH(each, own) {
        /* A cycle that is not stuck has a way out, and no head. */
        size_t found = judge_follow(arena, *each, &out->chain) ? 0 : severity(&out->chain);
        if (found > worst) {
            worst = found;
            worst_start = *each;
        }
    }
    judge_follow(arena, worst_start, &out->chain);
    out->verdict = VERDICT_BLOCKED;
    return worst > 0;
}

/* Without its program, nothing tells what runtime a process has. */
static bool is_all_at_hand(const struct snapshot *snapshot)
{
    bool has_program = false;
    VECTOR_EACH(module, space_modules(snapshot->space))
        has_program |= (*module)->is_program && (*module)->image;
    return has_program && !snapshot->problems.count;
}

struct judgement judge_waits(struct arena *arena, const struct waiters *own)
{
    const struct snapshot *snapshot = own->items[0]->snapshot;
    const struct managed_process *runtime = own->items[0]->runtime;
    struct judgement result = {.is_standstill = !snapshot->problems.count,
                               .runtime = runtime ? runtime->language : NULL};
    bool is_understood =
        (!runtime || (runtime->thread && !runtime->problem && !runtime->unread_tasks)) && is_all_at_hand(snapshot);
    VECTOR_EACH(each, own)
        result.is_standstill &= (*each)->wait.needs_own_thread;
    /* If no thread can go on, it does not matter which would have to. */
    VECTOR_EACH(each, own)
        is_understood &= judge_understands(*each) || (result.is_standstill && (*each)->wait.may_be_lock);
    if (find_stuck(arena, own, &result) || find_standstill(arena, own, &result) || find_block(arena, own, &result))
        return result;
    result.verdict = !is_understood ? VERDICT_UNKNOWN : result.is_standstill ? VERDICT_BLOCKED : VERDICT_HEALTHY;
    if (result.verdict == VERDICT_BLOCKED)
        judge_follow(arena, own->items[0], &result.chain);
    return result;
}
