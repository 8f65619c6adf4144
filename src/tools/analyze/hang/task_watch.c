#include "tools/analyze/hang/task_watch.h"

#include "target/live_snapshot.h"
#include "tools/analyze/hang/task_judge.h"

enum { LOOKS_IN_LONG_WAIT = 5, CHEAP_SEARCH = 4 << 20 };

static bool look(struct process *process, uint64_t search_limit, struct task_watch *watch)
{
    SCOPED(snapshot_release) struct snapshot *snapshot = NULL;
    error_free(live_snapshot_take(process, NULL, SNAPSHOT_PLAIN, &snapshot));
    SCOPED(managed_tasks_release) struct managed_tasks *earlier = watch->last;
    watch->last =
        snapshot ? managed_tasks_read(snapshot, &(struct task_request){earlier, .search_limit = search_limit}) : NULL;
    return watch->last && !snapshot->is_job_stopped;
}

static bool has_lasting_wait_for_lock(const struct managed_tasks *process)
{
    VECTOR_EACH(task, &process->tasks)
        if (task_wait_is_for_lock(task->group->wait) && task->waited >= process->watched)
            return true;
    return false;
}

void task_watch_run(struct process *process, struct task_watch *out)
{
    *out = (struct task_watch){0};
    bool goes_on = look(process, TASK_LIVE_SEARCH_LIMIT, out);
    if (!out->last)
        return;
    out->search = out->last->search;
    out->is_worth_searching = out->last->bytes_searched <= CHEAP_SEARCH || out->search == TASK_SEARCH_UNREADABLE;
    VECTOR_EACH(task, &out->last->tasks)
        out->is_worth_searching |= out->search == TASK_SEARCH_DONE && task->is_stuck && task->object_count;
    while (goes_on && out->last->watched < TASK_LONG_WAIT && has_lasting_wait_for_lock(out->last)) {
        struct timespec pause = clock_span(TASK_LONG_WAIT / LOOKS_IN_LONG_WAIT);
        nanosleep(&pause, NULL);
        goes_on = look(process, 0, out);
    }
}

void task_watch_free(struct task_watch *watch)
{
    managed_tasks_release(&watch->last);
}
