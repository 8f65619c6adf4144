#include "tools/flow/call_pairing.h"

#include "base/clock.h"
#include "base/text.h"
#include "consume/calls/call_tracker.h"
#include "consume/calls/goroutines.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>

enum { MOST_SUSPENDED = 1 << 20, STACK_OF_LONGJMP = 1024 };

struct followed_thread {
    struct tracked_thread tracked;
    uint64_t time;               /* up to which it has been charged */
    uint64_t alive_at;           /* when it was last found to exist */
    uint64_t gap;                /* the start of a gap that has no mark yet; or 0 */
    uint64_t jump_from, jump_to; /* the positions of a longjmp() that is under way, and of its landing; or 0 */
    bool is_in_span, is_gone;
};

struct call_pairing {
    struct call_timing accounts;
    struct call_tracker tracker;
    bool has_spans;
    struct table threads;
    struct followed_thread *latest;
    struct record_gap gaps[GAP_THREAD_CLASSES]; /* the latest of each class */
    struct arena arena;
};

struct call_pairing *call_pairing_create(const struct call_pairing_setup *setup)
{
    struct call_pairing *pairing = memory_allocate(1, sizeof *pairing);
    pairing->accounts = (struct call_timing){setup->profile, setup->log, setup->filter};
    pairing->has_spans = setup->has_spans;
    pairing->tracker.sees_returns = true;
    call_stacks_start(&pairing->tracker.stacks, call_timing_listener(&pairing->accounts), MOST_SUSPENDED);
    return pairing;
}

void call_pairing_destroy(struct call_pairing *pairing)
{
    if (!pairing)
        return;
    call_stacks_finish(&pairing->tracker.stacks);
    arena_free(&pairing->arena);
    free(pairing);
}

static struct followed_thread *find_thread(struct call_pairing *pairing, pid_t id)
{
    if (pairing->latest && pairing->latest->tracked.stacks.id == id)
        return pairing->latest;
    void **slot = table_slot(&pairing->threads, &pairing->arena, &id, sizeof id);
    if (!*slot)
        *slot = ARENA_NEW(&pairing->arena, struct followed_thread);
    pairing->latest = *slot;
    pairing->latest->tracked.stacks.id = id;
    return pairing->latest;
}

static struct followed_thread *next_thread(const struct call_pairing *pairing, size_t *position)
{
    void *thread = NULL;
    return table_next(&pairing->threads, position, &thread) ? thread : NULL;
}

static void charge(struct call_pairing *pairing, struct followed_thread *thread, uint64_t timestamp)
{
    struct open_call *call = tracked_thread_call(&thread->tracked);
    uint64_t now = larger(timestamp, thread->time);
    if (call)
        call_timing_charge(call, now - thread->time);
    thread->time = pairing->accounts.now = pairing->tracker.stacks.now = now;
}

static void end_calls(struct call_pairing *pairing, struct followed_thread *thread, uint64_t timestamp,
                      enum call_end end)
{
    charge(pairing, thread, timestamp);
    thread->jump_from = 0;
    call_stacks_end_thread(&pairing->tracker.stacks, &thread->tracked.stacks, end);
}

static const struct record_gap *latest_gap(const struct call_pairing *pairing, const struct followed_thread *thread)
{
    return &pairing->gaps[(uint32_t)thread->tracked.stacks.id % GAP_THREAD_CLASSES];
}

static void mark_gap(struct call_pairing *pairing, struct followed_thread *thread)
{
    struct stack_thread *stacks = &thread->tracked.stacks;
    if (!stacks->running)
        call_stacks_add_thread(&pairing->tracker.stacks, stacks);
    call_timing_add_gap(&pairing->accounts, &stacks->own, thread->gap, latest_gap(pairing, thread)->last);
    thread->time = larger(thread->gap + 1, latest_gap(pairing, thread)->last);
    thread->gap = 0;
}

/* longjmp() has no return. It is over at its last firing, and the first that is not inside it shows where it went. */
static void finish_jump(struct call_pairing *pairing, struct followed_thread *thread, const struct firing *firing)
{
    bool is_entry = firing->probe->flow == PROBE_FLOW_CALL;
    uint64_t position = firing->stack_pointer - (is_entry ? 0 : sizeof(uint64_t));
    bool is_inside = position < thread->jump_from && thread->jump_from - position < STACK_OF_LONGJMP;
    if (!firing->stack_pointer || is_inside || firing->timestamp == thread->time)
        return;
    thread->jump_from = 0;
    call_tracker_jump(&pairing->tracker, &thread->tracked, thread->jump_to ?: position, thread->time);
}

/* Charges the firing's thread up to it, and returns it; or NULL if the firing is to be passed over. What is left of a
 * thread's records within a gap cannot be paired. A thread that first shows just after one may have begun in it. */
static struct followed_thread *arrive(struct call_pairing *pairing, const struct firing *firing)
{
    struct followed_thread *thread = find_thread(pairing, firing->thread);
    const struct record_gap *gap = latest_gap(pairing, thread);
    bool is_function = firing->probe->flow == PROBE_FLOW_CALL || firing->probe->flow == PROBE_FLOW_RETURN;
    if (pairing->has_spans && !thread->is_in_span && !is_function)
        return NULL;
    if (gap->last && !thread->time && firing->timestamp <= gap->last + 100 * MILLISECOND)
        thread->time = thread->gap = gap->first;
    if (thread->gap && firing->timestamp <= gap->last)
        return NULL;
    if (thread->gap)
        mark_gap(pairing, thread);
    thread->is_in_span = true;
    if (thread->jump_from)
        finish_jump(pairing, thread, firing);
    charge(pairing, thread, firing->timestamp);
    return thread;
}

void call_pairing_enter(struct call_pairing *pairing, const struct firing *firing, const struct routine *routine)
{
    struct followed_thread *thread = arrive(pairing, firing);
    if (!thread)
        return;
    pairing->accounts.routine = routine;
    call_tracker_follow(&pairing->tracker, &thread->tracked, firing);
    if (pairing->has_spans && goroutines_yield_at(firing->probe))
        thread->is_in_span = false;
    if (firing->probe->flow == PROBE_FLOW_SYSCALL && string_equals(firing->probe->name.function, "exit")) {
        end_calls(pairing, thread, firing->timestamp, CALL_UNFINISHED);
        thread->is_gone = true;
    }
}

static bool is_exec(const struct probe *probe)
{
    return string_starts_with(probe->name.function, "execve") || string_equals(probe->name.function, "fexecve");
}

/* The old program's threads are all gone, and the one that made the call may now have the id of another. */
static void end_program(struct call_pairing *pairing, uint64_t timestamp)
{
    size_t position = 0;
    for (struct followed_thread *thread; (thread = next_thread(pairing, &position));) {
        struct open_call *call = tracked_thread_call(&thread->tracked);
        charge(pairing, thread, timestamp);
        if (call && call->probe->flow == PROBE_FLOW_SYSCALL && is_exec(call->probe))
            call_stacks_pop(&pairing->tracker.stacks, call->stack, CALL_RETURNED);
        end_calls(pairing, thread, timestamp, CALL_UNFINISHED);
    }
}

void call_pairing_leave(struct call_pairing *pairing, const struct firing *firing, int64_t result)
{
    struct followed_thread *thread = arrive(pairing, firing);
    bool is_system_call = firing->probe->flow == PROBE_FLOW_SYSRETURN;
    pairing->accounts.result = is_system_call ? &result : NULL;
    if (is_system_call && result == 0 && is_exec(firing->probe))
        end_program(pairing, firing->timestamp);
    else if (thread)
        call_tracker_follow(&pairing->tracker, &thread->tracked, firing);
    pairing->accounts.result = NULL;
}

void call_pairing_jump(struct call_pairing *pairing, const struct firing *firing, uint64_t position)
{
    struct followed_thread *thread = arrive(pairing, firing);
    if (!thread)
        return;
    const struct open_call *call = tracked_thread_call(&thread->tracked);
    bool is_open = call && call->position == firing->stack_pointer;
    thread->jump_from = is_open ? firing->stack_pointer : 0;
    thread->jump_to = position;
    if (!is_open && position)
        call_tracker_jump(&pairing->tracker, &thread->tracked, position, thread->time);
}

void call_pairing_lose(struct call_pairing *pairing, const struct record_gap *gap)
{
    for (pid_t id = 0; id < GAP_THREAD_CLASSES; id++)
        if (gap_may_affect(gap, id))
            pairing->gaps[id] = (struct record_gap){gap->first, larger(gap->last, pairing->gaps[id].last)};
    size_t position = 0;
    for (struct followed_thread *thread; (thread = next_thread(pairing, &position));) {
        bool is_over = thread->is_gone && !tracked_thread_call(&thread->tracked);
        if (thread->gap || is_over || !thread->time || !gap_may_affect(gap, thread->tracked.stacks.id))
            continue;
        end_calls(pairing, thread, gap->first, CALL_LOST);
        thread->gap = thread->time;
        thread->is_in_span = false;
    }
}

void call_pairing_begin(struct call_pairing *pairing, pid_t thread)
{
    find_thread(pairing, thread)->is_in_span = true;
}

void call_pairing_end(struct call_pairing *pairing, pid_t thread, uint64_t timestamp)
{
    struct followed_thread *followed = find_thread(pairing, thread);
    end_calls(pairing, followed, timestamp, CALL_UNFINISHED);
    followed->is_in_span = false;
}

/* Where no system calls are seen, a thread's last call may have ended it, or its program. */
static uint64_t end_of(const struct followed_thread *thread, uint64_t timestamp)
{
    const struct open_call *call = tracked_thread_call(&thread->tracked);
    if (call && call->probe->flow == PROBE_FLOW_CALL && is_exec(call->probe))
        return thread->time;
    return thread->is_gone ? smaller(thread->alive_at, timestamp) : timestamp;
}

void call_pairing_finish(struct call_pairing *pairing, uint64_t timestamp)
{
    size_t position = 0;
    for (struct followed_thread *thread; (thread = next_thread(pairing, &position));) {
        if (thread->gap)
            mark_gap(pairing, thread);
        end_calls(pairing, thread, end_of(thread, timestamp), CALL_UNFINISHED);
    }
    call_stacks_finish(&pairing->tracker.stacks);
    if (pairing->accounts.log)
        call_log_finish(pairing->accounts.log);
}

void call_pairing_check_threads(struct call_pairing *pairing)
{
    uint64_t now = clock_now();
    struct stack_thread *stacks = NULL;
    LIST_FOREACH(stacks, &pairing->tracker.stacks.threads, link)
    {
        struct followed_thread *thread = (struct followed_thread *)stacks;
        thread->is_gone = thread->is_gone || (sched_getscheduler(stacks->id) < 0 && errno == ESRCH);
        thread->alive_at = thread->is_gone ? thread->alive_at : now;
    }
}

const struct call_timing *call_pairing_accounts(const struct call_pairing *pairing)
{
    return &pairing->accounts;
}
