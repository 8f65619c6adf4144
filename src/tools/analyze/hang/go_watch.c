#include "tools/analyze/hang/go_watch.h"

#include "target/live_snapshot.h"
#include "tools/analyze/hang/go_judge.h"

enum { LOOKS_IN_LONG_WAIT = 5, CHEAP_SEARCH = 4 << 20 };

static bool look(struct process *process, uint64_t search_limit, struct go_watch *watch)
{
    SCOPED(snapshot_release) struct snapshot *snapshot = NULL;
    error_free(live_snapshot_take(process, NULL, SNAPSHOT_PLAIN, &snapshot));
    SCOPED(go_process_release) struct go_process *earlier = watch->last;
    watch->last =
        snapshot ? go_process_read(snapshot, &(struct go_request){earlier, .search_limit = search_limit}) : NULL;
    return watch->last && !snapshot->is_job_stopped;
}

static bool has_lasting_wait_for_lock(const struct go_process *process)
{
    VECTOR_EACH(goroutine, &process->goroutines)
        if (go_wait_is_for_lock(goroutine->group->wait) && goroutine->waited >= process->watched)
            return true;
    return false;
}

void go_watch_run(struct process *process, struct go_watch *out)
{
    *out = (struct go_watch){0};
    bool goes_on = look(process, GO_LIVE_SEARCH_LIMIT, out);
    if (!out->last)
        return;
    out->search = out->last->search;
    out->is_worth_searching = out->last->bytes_searched <= CHEAP_SEARCH || out->search == GO_SEARCH_UNREADABLE;
    VECTOR_EACH(goroutine, &out->last->goroutines)
        out->is_worth_searching |= out->search == GO_SEARCH_DONE && goroutine->is_stuck && goroutine->object_count;
    while (goes_on && out->last->watched < GO_LONG_WAIT && has_lasting_wait_for_lock(out->last)) {
        struct timespec pause = clock_span(GO_LONG_WAIT / LOOKS_IN_LONG_WAIT);
        nanosleep(&pause, NULL);
        goes_on = look(process, 0, out);
    }
}

void go_watch_free(struct go_watch *watch)
{
    go_process_release(&watch->last);
}
