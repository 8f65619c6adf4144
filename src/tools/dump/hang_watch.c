/* A thread that has not run for the limit is still. Being still is no fault: an idle server is. What a still thread
 * waits for decides. The process runs while it is examined, so only what is read of still threads is trusted. */
#include "tools/dump/hang_watch.h"

#include "base/clock.h"
#include "managed/runtimes.h"
#include "target/live_snapshot.h"
#include "target/process/processes.h"
#include "tools/analyze/hang/kernel_wait.h"
#include "tools/analyze/hang/task_judge.h"
#include "tools/analyze/hang/wait_graph.h"

#include <signal.h>
#include <string.h>

/* The holder of a lock on which a pool takes turns can be caught between two waits for input. */
enum { SEARCHES_FOR_STALL = 3 };
enum { LOOKS_IN_LIMIT = 4, REST_FOR_LOOK = 20 };

/* How often a thread had been switched when it was last seen, and since when that has not changed. */
struct activity {
    long switches;
    uint64_t since;
    bool is_still;
    bool is_held_up; /* by a signal that stopped it, or in an uninterruptible sleep */
};

/* Returns how many threads are still. */
static size_t sample_threads(struct hang_watch *watch, uint64_t now)
{
    int directory = process_directory(watch->process);
    struct arena arena = {0};
    struct table activities = {0};
    struct ids ids = {0};
    size_t still = 0;
    error_free(procfs_list(directory, "task", &arena, &ids));
    VECTOR_EACH(id, &ids) {
        SCOPED(text_free) struct text status = {0};
        error_free(procfs_read_thread(directory, *id, "status", &status));
        const char *text = text_string(&status);
        struct activity *activity = ARENA_NEW(&arena, struct activity);
        *activity = (struct activity){procfs_number(&status, "\nvoluntary_ctxt_switches:"), now};
        const struct activity *before = table_find(&watch->activities, id, sizeof *id);
        if (before && before->switches == activity->switches && !strstr(text, "\nState:\tR"))
            activity->since = before->since;
        activity->is_still = now - activity->since >= watch->limit;
        activity->is_held_up = strstr(text, "\nState:\tD") || strstr(text, "\nState:\tT");
        still += activity->is_still;
        *table_slot(&activities, &arena, id, sizeof *id) = activity;
    }
    arena_free(&watch->arena);
    watch->arena = arena;
    watch->activities = activities;
    return still;
}

static const struct activity *activity_of(const struct hang_watch *watch, const struct waiter *waiter)
{
    static const struct activity unseen;
    return table_find(&watch->activities, &waiter->thread->id, sizeof(pid_t)) ?: &unseen;
}

static bool is_deadlocked(const struct hang_watch *watch, const struct wait_graph *graph)
{
    const struct judgement *judgement = &graph->judgement;
    if (judgement->verdict != VERDICT_DEAD_OWNER && !judgement->is_cycle)
        return judgement->verdict == VERDICT_DEADLOCK && watch->was_still;
    VECTOR_EACH(waiter, &judgement->chain)
        if ((*waiter)->snapshot == graph->snapshots.items[0] && !activity_of(watch, *waiter)->is_still)
            return false;
    return true;
}

/* Node does its work in its first thread, which is idle only in the event loop. */
static bool has_blocked_event_loop(const struct wait_graph *graph)
{
    const struct waiter *first = graph->waiters.items[0];
    return graph->judgement.runtime && string_equals(graph->judgement.runtime, "Node") &&
           first->thread->id == first->snapshot->id && first->wait.needs_own_thread;
}

/* No thread has run. That is a hang if one has work that it cannot finish, or if nothing could bring any. */
static bool has_stopped_working(const struct hang_watch *watch, const struct wait_graph *graph)
{
    struct waiters own = wait_graph_own(graph);
    bool awaits_handler = false;
    VECTOR_EACH(each, &own) {
        if ((*each)->wait.direction == DIRECTION_OUT || activity_of(watch, *each)->is_held_up)
            return true;
        awaits_handler |=
            (*each)->wait.kind == WAIT_SEMAPHORE || ((*each)->managed && (*each)->wait.kind == WAIT_CONDITION);
    }
    /* Python's locks are semaphores, and it always handles SIGINT. */
    int except = graph->judgement.runtime ? SIGINT : 0;
    return has_blocked_event_loop(graph) ||
           (graph->judgement.is_standstill && !(awaits_handler && kernel_wait_handles_signals(watch->process, except)));
}

/* A pool takes turns on one lock, whose holder waits for work. */
static bool takes_turns(struct arena *arena, struct waiter *waiter)
{
    struct waiters chain = {0};
    judge_follow(arena, waiter, &chain);
    return judge_is_turn(&chain);
}

/* Whether a thread has waited for a lock all this time, other than for its turn. Of the locks that record no owner,
 * each needs a thread that waits for work, and so could be its holder. */
static bool is_locked_out(const struct hang_watch *watch, const struct wait_graph *graph)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct waiters own = wait_graph_own(graph);
    struct table ownerless = {0};
    size_t leaders = 0;
    VECTOR_EACH(each, &own) {
        const struct wait *wait = &(*each)->wait;
        leaders += wait->direction == DIRECTION_IN || wait->is_parked;
        if (!wait_is_for_lock(wait) || !activity_of(watch, *each)->is_still)
            continue;
        if ((*each)->owners.count && !takes_turns(&arena, *each))
            return true;
        if (!(*each)->owners.count)
            *table_slot(&ownerless, &arena, &wait->address, sizeof wait->address) = *each;
    }
    return ownerless.count > leaders;
}

static enum hang search(const struct hang_watch *watch)
{
    SCOPED(snapshot_release) struct snapshot *snapshot = NULL;
    error_free(live_snapshot_take(watch->process, NULL, SNAPSHOT_PLAIN, &snapshot));
    if (!snapshot)
        return HANG_NONE;
    /* A set of its own, or a long wait would keep every process that it ever met. */
    struct processes *others = processes_create();
    struct wait_graph graph;
    wait_graph_build(snapshot, others, &graph);
    enum hang hang = HANG_NONE;
    if (is_deadlocked(watch, &graph))
        hang = HANG_DEADLOCK;
    else if (is_locked_out(watch, &graph) || (watch->was_still && has_stopped_working(watch, &graph)))
        hang = HANG_STALL;
    wait_graph_free(&graph);
    processes_destroy(others);
    return hang;
}

/* Goroutines can hang while every thread is busy. The process runs as they are read, so several looks must agree. A
 * leak is no hang: the rest of the program goes on. */
static enum hang look_at_goroutines(struct hang_watch *watch, uint64_t now)
{
    SCOPED(snapshot_release) struct snapshot *snapshot = NULL;
    SCOPED(managed_tasks_release) struct managed_tasks *earlier = watch->tasks;
    error_free(live_snapshot_take(watch->process, NULL, SNAPSHOT_PLAIN, &snapshot));
    struct task_request request = {earlier, .search_limit = TASK_LIVE_SEARCH_LIMIT};
    watch->tasks = snapshot ? managed_tasks_read(snapshot, &request) : NULL;
    struct task_judgement judgement = {.finding = FOUND_NOTHING};
    if (watch->tasks)
        judgement = task_judge(watch->tasks, watch->limit, &snapshot->arena);
    enum task_finding finding = judgement.finding;
    watch->task_suspicion = finding <= FOUND_HELD_LOCK ? watch->task_suspicion + 1 : 0;
    uint64_t rest = (clock_now() - now) * (watch->task_suspicion ? 1 : REST_FOR_LOOK);
    watch->next_look =
        clock_now() + larger(watch->task_suspicion ? 0 : smaller(watch->limit / LOOKS_IN_LIMIT, SECOND), rest);
    if (watch->task_suspicion < SEARCHES_FOR_STALL)
        return HANG_NONE;
    if (finding != FOUND_HELD_LOCK)
        return HANG_DEADLOCK;
    watch->seen_wait = (struct seen_wait){judgement.examples.items[0]->at.id, judgement.examples.items[0]->waited};
    return HANG_STALL;
}

enum hang hang_watch_check(struct hang_watch *watch)
{
    uint64_t now = clock_now();
    enum hang of_goroutines = watch->limit && now >= watch->next_look ? look_at_goroutines(watch, now) : HANG_NONE;
    if (of_goroutines != HANG_NONE)
        return of_goroutines;
    if (!watch->limit || now < watch->next_sample)
        return HANG_NONE;
    watch->next_sample = now + smaller(watch->limit / 10, SECOND);
    size_t still = sample_threads(watch, now);
    bool is_still = still == watch->activities.count;
    bool is_due = now >= watch->next_search || watch->suspicion || (is_still && !watch->was_still);
    watch->was_still = is_still;
    if (!still)
        watch->suspicion = 0;
    if (!still || !is_due)
        return HANG_NONE;
    watch->next_search = now + smaller(watch->limit, SECOND);
    enum hang hang = search(watch);
    watch->suspicion = hang == HANG_STALL ? watch->suspicion + 1 : 0;
    return hang == HANG_STALL && watch->suspicion < SEARCHES_FOR_STALL ? HANG_NONE : hang;
}

void hang_watch_free(struct hang_watch *watch)
{
    arena_free(&watch->arena);
    managed_tasks_release(&watch->tasks);
}
