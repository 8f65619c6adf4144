#include "tools/flow/call_pairing.h"

#include "base/clock.h"
#include "base/text.h"
#include "consume/calls/call_tracker.h"
#include "consume/calls/goroutines.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>

enum { MOST_SUSPENDED = 1 << 20, STACK_OF_LONGJMP = 1024 };

/* Stacks are told apart by their addresses, which are the same in a parent and its children. */
struct followed_process {
    struct call_tracker tracker;
    struct path *root;
};

struct followed_thread {
    struct tracked_thread tracked;
    struct followed_process *process;
    uint64_t time;               /* up to which it has been charged */
    uint64_t alive_at;           /* when it was last found to exist */
    uint64_t gap;                /* the start of a gap that has no mark yet; or 0 */
    uint64_t jump_from, jump_to; /* the positions of a longjmp() that is under way, and of its landing; or 0 */
    bool is_in_span, is_gone;
};

struct call_pairing {
    struct call_timing accounts;
    struct followed_process only; /* has the threads that are not placed */
    bool has_spans;
    struct table processes; /* by root */
    struct table threads;
    struct followed_thread *latest;
    struct record_gap gaps[GAP_THREAD_CLASSES]; /* the latest of each class */
    struct arena arena;
};

static void start_process(struct call_pairing *pairing, struct followed_process *process, struct path *root)
{
    process->root = root;
    process->tracker.sees_returns = true;
    call_stacks_start(&process->tracker.stacks, call_timing_listener(&pairing->accounts), MOST_SUSPENDED);
}

static void finish_processes(struct call_pairing *pairing)
{
    void *process = NULL;
    for (size_t position = 0; table_next(&pairing->processes, &position, &process);)
        call_stacks_finish(&((struct followed_process *)process)->tracker.stacks);
    call_stacks_finish(&pairing->only.tracker.stacks);
}

struct call_pairing *call_pairing_create(const struct call_pairing_setup *setup)
{
    struct call_pairing *pairing = memory_allocate(1, sizeof *pairing);
    pairing->accounts = (struct call_timing){setup->profile, setup->log, setup->filter};
    pairing->has_spans = setup->has_spans;
    start_process(pairing, &pairing->only, &setup->profile->root);
    return pairing;
}

void call_pairing_destroy(struct call_pairing *pairing)
{
    if (!pairing)
        return;
    finish_processes(pairing);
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
    pairing->latest->process = pairing->latest->process ?: &pairing->only;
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
    pairing->accounts.root = thread->process->root;
    thread->time = pairing->accounts.now = thread->process->tracker.stacks.now = now;
}

static void end_calls(struct call_pairing *pairing, struct followed_thread *thread, uint64_t timestamp,
                      enum call_end end)
{
    charge(pairing, thread, timestamp);
    thread->jump_from = 0;
    call_stacks_end_thread(&thread->process->tracker.stacks, &thread->tracked.stacks, end);
}

static const struct record_gap *latest_gap(const struct call_pairing *pairing, const struct followed_thread *thread)
{
    return &pairing->gaps[(uint32_t)thread->tracked.stacks.id % GAP_THREAD_CLASSES];
}

static void mark_gap(struct call_pairing *pairing, struct followed_thread *thread)
{
    struct stack_thread *stacks = &thread->tracked.stacks;
    pairing->accounts.root = thread->process->root;
    if (!stacks->running)
        call_stacks_add_thread(&thread->process->tracker.stacks, stacks);
    call_timing_add_gap(&pairing->accounts, &stacks->own, thread->gap, latest_gap(pairing, thread)->last);
    thread->time = larger(thread->gap + 1, latest_gap(pairing, thread)->last);
    thread->gap = 0;
}

/* longjmp() has no return. It is over at its last firing, and the first that is not inside it shows where it went. */
static void finish_jump(struct followed_thread *thread, const struct firing *firing)
{
    bool is_entry = firing->probe->flow == PROBE_FLOW_CALL;
    uint64_t position = firing->stack_pointer - (is_entry ? 0 : sizeof(uint64_t));
    bool is_inside = position < thread->jump_from && thread->jump_from - position < STACK_OF_LONGJMP;
    if (!firing->stack_pointer || is_inside || firing->timestamp == thread->time)
        return;
    thread->jump_from = 0;
    call_tracker_jump(&thread->process->tracker, &thread->tracked, thread->jump_to ?: position, thread->time);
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
        finish_jump(thread, firing);
    charge(pairing, thread, firing->timestamp);
    return thread;
}

void call_pairing_place(struct call_pairing *pairing, pid_t thread, struct path *root, uint64_t timestamp)
{
    struct followed_thread *followed = find_thread(pairing, thread);
    struct followed_process **process =
        (struct followed_process **)table_slot(&pairing->processes, &pairing->arena, &root, sizeof(void *));
    if (!*process)
        start_process(pairing, *process = ARENA_NEW(&pairing->arena, struct followed_process), root);
    if (followed->process == *process)
        return;
    if (followed->gap)
        mark_gap(pairing, followed);
    if (followed->time)
        end_calls(pairing, followed, followed->is_gone ? followed->alive_at : timestamp, CALL_UNFINISHED);
    bool stays_in_span = followed->is_in_span && followed->process->root->routine &&
                         followed->process->root->routine->process == root->routine->process;
    *followed = (struct followed_thread){{.stacks.id = thread}, *process, followed->time, .is_in_span = stays_in_span};
}

struct path *call_pairing_place_of(struct call_pairing *pairing, pid_t thread)
{
    const struct followed_process *process = find_thread(pairing, thread)->process;
    return process == &pairing->only ? NULL : process->root;
}

void call_pairing_enter(struct call_pairing *pairing, const struct firing *firing, const struct routine *routine)
{
    struct followed_thread *thread = arrive(pairing, firing);
    if (!thread)
        return;
    pairing->accounts.routine = routine;
    call_tracker_follow(&thread->process->tracker, &thread->tracked, firing);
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

/* Where no system calls are seen, a thread's last call may have ended it, or its program. */
static uint64_t end_of(const struct followed_thread *thread, uint64_t timestamp)
{
    const struct open_call *call = tracked_thread_call(&thread->tracked);
    if (call && call->probe->flow == PROBE_FLOW_CALL && is_exec(call->probe))
        return thread->time;
    return thread->is_gone ? smaller(thread->alive_at, timestamp) : timestamp;
}

/* After an exec the old program's threads are all gone, and the one that made the call may now have the id of another.
 */
void call_pairing_end_process(struct call_pairing *pairing, pid_t thread, uint64_t timestamp)
{
    struct call_stacks *stacks = &find_thread(pairing, thread)->process->tracker.stacks;
    while (!LIST_EMPTY(&stacks->threads)) {
        struct followed_thread *each = (struct followed_thread *)LIST_FIRST(&stacks->threads);
        struct open_call *call = tracked_thread_call(&each->tracked);
        uint64_t end = pairing->accounts.result ? timestamp : end_of(each, timestamp);
        charge(pairing, each, end);
        if (pairing->accounts.result && call && call->probe->flow == PROBE_FLOW_SYSCALL && is_exec(call->probe))
            call_stacks_pop(stacks, call->stack, CALL_RETURNED);
        end_calls(pairing, each, end, CALL_UNFINISHED);
    }
    call_stacks_finish(stacks);
}

void call_pairing_leave(struct call_pairing *pairing, const struct firing *firing, int64_t result)
{
    struct followed_thread *thread = arrive(pairing, firing);
    bool is_system_call = firing->probe->flow == PROBE_FLOW_SYSRETURN;
    pairing->accounts.result = is_system_call ? &result : NULL;
    if (is_system_call && result == 0 && is_exec(firing->probe))
        call_pairing_end_process(pairing, firing->thread, firing->timestamp);
    else if (thread)
        call_tracker_follow(&thread->process->tracker, &thread->tracked, firing);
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
        call_tracker_jump(&thread->process->tracker, &thread->tracked, position, thread->time);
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

void call_pairing_finish(struct call_pairing *pairing, uint64_t timestamp)
{
    size_t position = 0;
    for (struct followed_thread *thread; (thread = next_thread(pairing, &position));) {
        if (thread->gap)
            mark_gap(pairing, thread);
        end_calls(pairing, thread, end_of(thread, timestamp), CALL_UNFINISHED);
    }
    finish_processes(pairing);
    if (pairing->accounts.log)
        call_log_finish(pairing->accounts.log);
}

void call_pairing_check_threads(struct call_pairing *pairing)
{
    uint64_t now = clock_now();
    size_t position = 0;
    for (struct followed_thread *thread; (thread = next_thread(pairing, &position));) {
        if (!thread->tracked.stacks.running || thread->is_gone)
            continue;
        thread->is_gone = sched_getscheduler(thread->tracked.stacks.id) < 0 && errno == ESRCH;
        thread->alive_at = thread->is_gone ? thread->alive_at : now;
    }
}

const struct call_timing *call_pairing_accounts(const struct call_pairing *pairing)
{
    return &pairing->accounts;
}
