#include "tools/dump/dump_many.h"

#include "base/clock.h"
#include "base/pending_file.h"
#include "target/process/processes.h"
#include "target/ptrace/helper_process.h"
#include "tools/dump/watched_processes.h"

#include <errno.h>
#include <sys/stat.h>

#define TICK (20 * MILLISECOND)

struct dumper {
    const struct many_dumps *dumps;
    struct watched_processes watched;
    uint64_t cores;
    size_t barred_told;
    struct arena arena;
};

static bool has_enough(const struct dumper *dumper)
{
    return dumper->dumps->most_cores && dumper->cores >= dumper->dumps->most_cores;
}

/* The others stop at each signal and each fork, and must not wait for one process's core. */
static void serve_others(void *context)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    struct timespec pause = clock_span(MILLISECOND);
    sigtimedwait(&signals, NULL, &pause);
    watched_processes_serve(context);
}

static struct error *dump_member(struct dumper *dumper, struct watched_process *member, enum dump_reason reason)
{
    SCOPED(arena_free) struct arena arena = {0};
    pid_t id = process_id(member->process);
    struct dump_request request = dumper->dumps->request;
    struct dump_moment moment = {reason, member->freeze, clock_now()};
    if (reason == DUMP_ON_STALL)
        moment.seen_wait = member->hang.seen_wait;
    struct dump_result result = {0};
    request.path = dump_unused_path(request.path, id, &arena);
    if (request.triggers.on_crash)
        request.meanwhile = (struct meanwhile){serve_others, &dumper->watched};
    struct error *error = moment.freeze ? freeze_again(moment.freeze, TRIGGER_STOP_TIMEOUT)
                                        : freeze_process(member->process, TRIGGER_STOP_TIMEOUT, &moment.freeze);
    member->is_being_dumped = true;
    if (error) {
        freeze_destroy(moment.freeze);
    } else {
        trigger_note_exception(&request.triggers, member->process, &moment);
        error = dump_at_moment(member->process, &request, &moment, &result);
    }
    member->freeze = NULL;
    member->is_being_dumped = false;
    bool is_gone = procfs_means_gone(error) && error->number != ENOENT;
    watched_processes_go_on(&dumper->watched, member, is_gone || result.signal || moment.reason == DUMP_ON_CRASH);
    if (is_gone) {
        warn_user(&request.warner, "process %d ended before it could be dumped", id);
        error_free(error);
        return NULL;
    }
    TRY(error);
    dumper->cores++;
    return dumper->dumps->tell(dumper->dumps->context, id, request.path, &result);
}

static bool gives_cause(const struct dumper *dumper, struct watched_process *member, enum dump_reason *reason)
{
    const struct triggers *triggers = &dumper->dumps->request.triggers;
    *reason = trigger_is_set(triggers) ? DUMP_ON_CRASH : DUMP_ON_REQUEST;
    if (member->is_dropped)
        return false;
    if (*reason == DUMP_ON_REQUEST || (member->freeze && freeze_crashed_thread(member->freeze)))
        return true;
    return !member->has_been_dumped && trigger_is_met(triggers, &member->hang, reason);
}

/* The list can grow meanwhile. */
static struct error *dump_those_with_cause(struct dumper *dumper)
{
    struct watched_processes *watched = &dumper->watched;
    watched->has_crash = false;
    for (size_t index = 0; index < watched->count && !has_enough(dumper); index++) {
        struct watched_process *member = watched->items[index];
        enum dump_reason reason = DUMP_ON_REQUEST;
        if (!gives_cause(dumper, member, &reason))
            continue;
        if (watched_processes_still_want(watched, member))
            TRY(dump_member(dumper, member, reason));
        else
            watched_processes_drop(watched, member);
    }
    return NULL;
}

static void tell_barred(struct dumper *dumper)
{
    size_t count = dumper->watched.barred_count - dumper->barred_told;
    if (count)
        warn_user(dumper->watched.warner, "left out %zu %sprocess%s that you may not trace; run as root to see %s",
                  count, dumper->barred_told ? "more " : "", count == 1 ? "" : "es", count == 1 ? "it" : "them");
    dumper->barred_told += count;
}

/* `*lack` says why it ended, for a run that has written no core. */
static struct error *wait_for_causes(struct dumper *dumper, const sigset_t *signals, const char **lack)
{
    struct watched_processes *watched = &dumper->watched;
    const struct triggers *triggers = watched->triggers;
    const struct selector *selector = &watched->targets->selector;
    const char *chosen = selector_describe(selector, &dumper->arena);
    if (watched->seen_count)
        warn_user(watched->warner, "watching %zu process%s%s", watched->seen_count,
                  watched->seen_count == 1 ? "" : "es", chosen);
    else
        warn_user(watched->warner, "there is no process%s yet; waiting for one", chosen);
    for (uint64_t started = clock_now(), next_tick = 0;;) {
        watched_processes_serve(watched);
        bool is_tick = clock_now() >= next_tick;
        if (is_tick || watched->has_crash)
            TRY(dump_those_with_cause(dumper));
        if (has_enough(dumper))
            return NULL;
        if (is_tick) {
            watched_processes_review(watched);
            watched_processes_serve(watched); /* the last to end may have left a child that has yet to be seen */
            next_tick = clock_now() + TICK;
        }
        uint64_t now = clock_now();
        *lack = "all the processes ended before there was cause for a dump";
        if (!watched->count && !selector_is_given(selector) && !watched_processes_await_child(watched))
            return NULL;
        *lack = "no process gave cause for a dump within the duration";
        if (triggers->duration && now - started >= triggers->duration)
            return NULL;
        uint64_t until = triggers->on_crash ? smaller(next_tick, watched->next_sample) : next_tick;
        struct timespec pause = clock_span(watched->has_crash ? 0 : larger(until, now) - now);
        int signal = sigtimedwait(signals, NULL, &pause);
        *lack = "interrupted before any process gave cause for a dump";
        if (signal > 0 && signal != SIGCHLD)
            return NULL;
    }
}

/* So that a long wait does not fail at its end. */
static struct error *check_path(const char *path, struct arena *arena)
{
    SCOPED(pending_file_close) struct pending_file file = {0};
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode) && string_ends_with(path, "/"))
        return error_new("%s is a folder; give the start of the cores' names, such as %score", path, path);
    return pending_file_open(arena_format(arena, "%s.PID", path), S_IRUSR | S_IWUSR, &file);
}

static struct error *run(struct dumper *dumper, const sigset_t *signals)
{
    struct watched_processes *watched = &dumper->watched;
    const char *lack = "the processes ended before they could be dumped";
    TRY(check_path(dumper->dumps->request.path, &dumper->arena));
    TRY(watched_processes_start(watched));
    tell_barred(dumper);
    TRY(trigger_is_set(watched->triggers) ? wait_for_causes(dumper, signals, &lack) : dump_those_with_cause(dumper));
    tell_barred(dumper);
    if (!watched->seen_count)
        return error_new("no process ever matched: there was none%s%s",
                         selector_describe(&watched->targets->selector, &dumper->arena),
                         watched->barred_count ? " that you may trace" : "");
    return dumper->cores ? NULL : error_new("%s", lack);
}

struct error *dump_many(const struct many_dumps *dumps)
{
    sigset_t signals = helper_process_ending_signals();
    sigset_t before;
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, &before);
    struct dumper dumper = {dumps,
                            {dumps->targets, &dumps->request.triggers, &dumps->request.warner, processes_create()}};
    struct error *error = run(&dumper, &signals);
    watched_processes_end(&dumper.watched);
    processes_destroy(dumper.watched.processes);
    arena_free(&dumper.arena);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return error;
}
