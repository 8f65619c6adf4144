#include "tools/analyze/hang/wait_graph.h"

#include "managed/runtimes.h"
#include "target/live_snapshot.h"
#include "target/process/processes.h"
#include "tools/analyze/hang/examine_wait.h"
#include "tools/analyze/hang/managed_wait.h"
#include "tools/analyze/hang/once_owner.h"

#include <fcntl.h>
#include <unistd.h>

enum { MOST_PROCESSES = 64 };

static void add_threads(struct wait_graph *graph, struct snapshot *snapshot)
{
    VECTOR_PUSH(&graph->arena, &graph->snapshots, snapshot);
    struct c_library library = c_library_of(snapshot);
    struct managed_process *runtime = managed_process_read(snapshot);
    VECTOR_PUSH(&graph->arena, &graph->runtimes, runtime);
    struct generated_code code = runtime ? runtime->code : (struct generated_code){0};
    size_t first = graph->waiters.count;
    VECTOR_EACH(thread, &snapshot->threads) {
        struct waiter *waiter = ARENA_NEW(&graph->arena, struct waiter);
        *waiter = (struct waiter){snapshot, thread, unwind_thread_through(snapshot, thread, code), runtime};
        waiter->managed = runtime && runtime->thread ? runtime->thread(runtime, thread, &waiter->stack) : NULL;
        waiter->wait = examine_wait(snapshot, &library, thread, &waiter->stack);
        VECTOR_PUSH(&graph->arena, &graph->waiters, waiter);
    }
    for (size_t index = first; index < graph->waiters.count; index++)
        managed_wait_examine(graph->waiters.items[index]);
}

/* NULL if the process cannot be examined. */
static struct snapshot *include_process(struct wait_graph *graph, struct processes *processes, pid_t id)
{
    VECTOR_EACH(known, &graph->snapshots)
        if ((*known)->id == id)
            return *known;
    if (!processes || id == getpid() || graph->snapshots.count == MOST_PROCESSES)
        return NULL;
    struct process *process = NULL;
    struct snapshot *snapshot = NULL;
    struct error *error = processes_examine(processes, id, 0, &process);
    if (!error)
        error = live_snapshot_take(process, NULL, SNAPSHOT_PLAIN, &snapshot);
    if (!error)
        add_threads(graph, snapshot);
    error_free(error);
    return snapshot;
}

/* With `inner_id` 0, all of the snapshot's threads. */
static void add_owners(struct wait_graph *graph, struct waiter *waiter, const struct snapshot *snapshot, pid_t inner_id)
{
    VECTOR_EACH(each, &graph->waiters)
        if ((*each)->snapshot == snapshot && (!inner_id || (*each)->thread->inner_id == inner_id))
            VECTOR_PUSH(&graph->arena, &waiter->owners, *each);
}

static void find_thread_owner(struct wait_graph *graph, struct processes *processes, struct waiter *waiter)
{
    const struct wait *wait = &waiter->wait;
    const struct snapshot *snapshot = waiter->snapshot;
    add_owners(graph, waiter, snapshot, wait->owner);
    if (waiter->owners.count || wait->kind == WAIT_JOIN)
        return;
    if (!wait->is_shared) {
        waiter->owner_is_dead = true;
        return;
    }
    /* In a core, or from outside its PID namespace, another process's thread cannot be told from a dead one. */
    waiter->has_unseen_owner = true;
    if (!processes || waiter->thread->inner_id != waiter->thread->id)
        return;
    SCOPED(text_free) struct text status = {0};
    struct error *error = procfs_read(AT_FDCWD, arena_format(&graph->arena, "/proc/%d/status", wait->owner), &status);
    waiter->owner_is_dead = error ? procfs_means_gone(error) : procfs_shows_death(&status);
    error_free(error);
    if (!waiter->owner_is_dead)
        add_owners(graph, waiter, include_process(graph, processes, procfs_number(&status, "\nTgid:")), wait->owner);
    waiter->has_unseen_owner = !waiter->owner_is_dead && !waiter->owners.count;
}

static pid_t find_once_owner(const struct wait_graph *graph, const struct waiter *waiter)
{
    VECTOR_EACH(each, &graph->waiters) {
        const struct waiter *other = *each;
        if (other->snapshot != waiter->snapshot)
            continue;
        if (other->wait.kind == WAIT_ONCE && other->wait.address == waiter->wait.address && other->wait.owner)
            return other->wait.owner;
        if (once_is_run_by(waiter->snapshot, waiter->wait.address, waiter->stack.items->module, &other->stack))
            return other->thread->inner_id;
    }
    return 0;
}

/* glibc records a mutex's owner just after taking it, and never that of a lock of its own. A thread that runs in the
 * library with the lock's address at hand shows that it is changing hands. */
static pid_t find_passing_owner(const struct wait_graph *graph, const struct waiter *waiter)
{
    VECTOR_EACH(each, &graph->waiters) {
        const struct frame *frame = (*each)->stack.items;
        if ((*each)->snapshot != waiter->snapshot || (*each)->wait.kind != WAIT_NONE || !frame ||
            frame->module != waiter->stack.items->module)
            continue;
        for (unsigned number = 0; number < DWARF_PC; number++)
            if (frame->registers.values[number] == waiter->wait.address)
                return (*each)->thread->inner_id;
    }
    return 0;
}

static void find_owners(struct wait_graph *graph, struct processes *processes, struct waiter *waiter)
{
    if (waiter->wait.kind == WAIT_ONCE && waiter->stack.items)
        waiter->wait.owner = find_once_owner(graph, waiter);
    if (waiter->wait.may_change_hands && waiter->stack.items)
        waiter->wait.owner = find_passing_owner(graph, waiter);
    if (waiter->wait.owner)
        find_thread_owner(graph, processes, waiter);
    VECTOR_EACH(id, &waiter->wait.processes) {
        const struct snapshot *snapshot = include_process(graph, processes, *id);
        waiter->has_unseen_owner |= !snapshot;
        add_owners(graph, waiter, snapshot, 0);
    }
}

/* Marks every thread that waits for another as stuck. Then clears the mark of each that has an owner which is not
 * stuck, until nothing changes. */
static void mark_stuck(struct wait_graph *graph)
{
    VECTOR_EACH(each, &graph->waiters)
        (*each)->is_stuck = ((*each)->owners.count || (*each)->owner_is_dead) && !(*each)->has_unseen_owner;
    for (bool changed = true; changed;) {
        changed = false;
        VECTOR_EACH(each, &graph->waiters) {
            VECTOR_EACH(owner, &(*each)->owners) {
                if ((*each)->is_stuck && !(*owner)->is_stuck) {
                    (*each)->is_stuck = false;
                    changed = true;
                }
            }
        }
    }
}

struct waiters wait_graph_own(const struct wait_graph *graph)
{
    return (struct waiters){graph->waiters.items, graph->snapshots.items[0]->threads.count};
}

void wait_graph_build(struct snapshot *snapshot, struct processes *processes, struct wait_graph *out)
{
    *out = (struct wait_graph){0};
    add_threads(out, snapshot);
    for (size_t index = 0; index < out->waiters.count; index++)
        find_owners(out, processes, out->waiters.items[index]);
    mark_stuck(out);
    /* If no thread can write to such a pipe, a handler may be meant to, or the process forgot to close its end. */
    VECTOR_EACH(each, &out->waiters)
        (*each)->has_unseen_owner |= (*each)->is_stuck && (*each)->wait.handler_may_end;
    mark_stuck(out);
    struct waiters own = wait_graph_own(out);
    out->judgement = judge_waits(&out->arena, &own);
}

void wait_graph_free(struct wait_graph *graph)
{
    VECTOR_EACH(runtime, &graph->runtimes)
        managed_process_release(*runtime);
    for (size_t index = 1; index < graph->snapshots.count; index++)
        snapshot_destroy(graph->snapshots.items[index]);
    arena_free(&graph->arena);
    *graph = (struct wait_graph){0};
}
