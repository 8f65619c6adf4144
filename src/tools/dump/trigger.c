#include "tools/dump/trigger.h"

#include "base/clock.h"
#include "image/elf/elf_symbols.h"
#include "machine/page.h"
#include "managed/runtimes.h"
#include "target/live_snapshot.h"
#include "target/process/exec.h"
#include "target/process/processes.h"
#include "target/process/procfs.h"
#include "target/ptrace/helper_process.h"
#include "tools/analyze/crash/crash.h"
#include "tools/dump/exception_watch.h"
#include "tools/dump/hang_watch.h"
#include "tools/guard/exec_check.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define TICK (20 * MILLISECOND)

enum { RUST_PANIC_STATUS = 101 };

struct watcher {
    struct process *process;
    const struct triggers *triggers;
    struct hang_watch hang;
    const char *obstacle; /* why the program that it has executed cannot be under ptrace */
};

static bool has_grown(const struct process *process, uint64_t limit)
{
    SCOPED(text_free) struct text sizes = {0};
    error_free(procfs_read_living(process_directory(process), "statm", &sizes));
    return (uint64_t)procfs_number(&sizes, " ") * PAGE_BYTES >= limit;
}

bool trigger_is_met(const struct triggers *triggers, struct hang_watch *hang, enum dump_reason *reason)
{
    *reason = DUMP_ON_MEMORY;
    if (triggers->memory && has_grown(hang->process, triggers->memory))
        return true;
    enum hang found = hang_watch_check(hang);
    *reason = found == HANG_DEADLOCK ? DUMP_ON_DEADLOCK : DUMP_ON_STALL;
    return found != HANG_NONE;
}

void trigger_note_exception(const struct triggers *triggers, struct process *process, struct dump_moment *moment)
{
    moment->raised = exception_watch_cause(triggers->exceptions, process, moment->freeze);
    if (moment->raised.kind)
        moment->reason = moment->raised.kind == RAISED_THROWN ? DUMP_ON_THROWN : DUMP_ON_UNHANDLED;
}

static bool may_die_quietly(struct process *process)
{
    error_free(space_refresh(process_space(process)));
    return managed_may_die_quietly(process_space(process));
}

static bool is_quiet_death(struct process *process, int status)
{
    SCOPED(snapshot_release) struct snapshot *snapshot = NULL;
    if (WIFEXITED(status))
        error_free(live_snapshot_take(process, NULL, SNAPSHOT_PLAIN, &snapshot));
    return snapshot && managed_dying_thread(snapshot);
}

const struct exit_check trigger_exit_check = {may_die_quietly, is_quiet_death};

/* Java's launcher loads the runtime later, so that may not have been seen. */
static bool has_exceptions(struct process *process)
{
    VECTOR_EACH(module, space_modules(process_space(process)))
        if (string_equals((*module)->name, "libjli.so"))
            return true;
    const struct managed_runtime *runtime = managed_runtime_of(process_space(process));
    return runtime && (string_equals(runtime->language, "Python") || string_equals(runtime->language, "Java"));
}

static struct error *explain_end(const struct watcher *watcher, struct process_end end)
{
    struct process *process = watcher->process;
    SCOPED(arena_free) struct arena arena = {0};
    const char *how = "ended";
    if (end.signal)
        how = arena_format(&arena, "was killed by %s", crash_signal_name(&arena, end.signal));
    else if (process_was_launched(process))
        how = arena_format(&arena, "exited with status %d", end.status);
    struct error *error = error_new("process %d %s before there was cause for a dump", process_id(process), how);
    if (end.status == RUST_PANIC_STATUS)
        return error_advise(error, "if that was a panic of Rust's, build with -Cpanic=abort, or dump at the function "
                                   "rust_panic");
    if (!watcher->triggers->exceptions && (end.status == EXIT_FAILURE || !process_was_launched(process)) &&
        !end.signal && has_exceptions(process))
        return error_advise(error, "if it died of an exception, give --on exception to get a core of that");
    return error;
}

/* LeakSanitizer stops the threads with ptrace as the program exits, and fails the program if it cannot. */
static bool checks_for_leaks(struct process *process)
{
    static const char *const runtimes[] = {"__asan_init", "__lsan_init", NULL};
    static const char disabled[] = "detect_leaks=0";
    bool is_sanitized = false;
    error_free(space_refresh(process_space(process)));
    VECTOR_EACH(each, space_modules(process_space(process)))
        if ((*each)->is_program && (*each)->image)
            is_sanitized |= elf_symbols_import_any((*each)->image, runtimes) ||
                            elf_symbol_named((*each)->image, "__lsan_do_leak_check");
    SCOPED(text_free) struct text environment = {0};
    error_free(procfs_read_living(process_directory(process), "environ", &environment));
    return is_sanitized && !memmem(text_string(&environment), environment.length, disabled, strlen(disabled));
}

static const char leak_check_obstacle[] =
    "has LeakSanitizer, which fails under ptrace; set ASAN_OPTIONS=detect_leaks=0 for it";
static const char rights_obstacle[] =
    "is set-uid or the like, and would get no rights under ptrace; run fathom as root";

const char *trigger_obstacle_at_exec(struct process *process)
{
    if (guard_exec_repeat_for_privileges(process_id(process)))
        return rights_obstacle;
    return checks_for_leaks(process) ? leak_check_obstacle : NULL;
}

static bool must_detach(void *context, __attribute__((unused)) pid_t process)
{
    struct watcher *watcher = context;
    watcher->obstacle = trigger_obstacle_at_exec(watcher->process);
    return watcher->obstacle != NULL;
}

/* A command that we launched was executed under ptrace, whatever it is watched for. */
struct error *trigger_check_watchable(struct process *process, const struct triggers *triggers)
{
    const char *obstacle = triggers->on_crash && checks_for_leaks(process) ? leak_check_obstacle : NULL;
    if (process_is_held(process) && geteuid() &&
        exec_is_privileged(process, AT_FDCWD, procfs_auxiliary_value(process_directory(process), AT_EXECFN)))
        obstacle = rights_obstacle;
    return obstacle ? error_new("cannot watch process %d: its program %s", process_id(process), obstacle) : NULL;
}

static struct error *wait_for_cause(struct watcher *watcher, const sigset_t *signals, struct dump_moment *moment)
{
    const struct triggers *triggers = watcher->triggers;
    pid_t id = process_id(watcher->process);
    for (uint64_t started = clock_now();;) {
        moment->reason = DUMP_ON_CRASH;
        if (moment->freeze && freeze_serve(moment->freeze))
            return NULL;
        if (watcher->obstacle)
            return error_new("process %d goes on unwatched: its new program %s", id, watcher->obstacle);
        struct process_end end;
        if (process_has_ended(watcher->process, &end))
            return explain_end(watcher, end);
        if (trigger_is_met(triggers, &watcher->hang, &moment->reason))
            return NULL;
        if (triggers->duration && clock_now() - started >= triggers->duration)
            return error_new("process %d gave no cause for a dump within the duration", id);
        uint64_t pause = triggers->hang || triggers->memory ? TICK : 10 * TICK;
        uint64_t now = clock_now();
        if (moment->freeze)
            pause = smaller(pause, larger(freeze_next_service(moment->freeze), now) - now);
        struct timespec tick = clock_span(pause);
        int signal = sigtimedwait(signals, NULL, &tick);
        if (signal > 0 && signal != SIGCHLD)
            return error_new("interrupted before process %d gave cause for a dump", id);
    }
}

static struct error *start_and_wait(struct watcher *watcher, const sigset_t *signals, const struct warner *warner,
                                    struct dump_moment *moment)
{
    TRY(trigger_check_watchable(watcher->process, watcher->triggers));
    TRY(exception_watch_start(watcher->triggers->exceptions, watcher->process, warner));
    if (watcher->triggers->on_crash) {
        TRY(freeze_process(watcher->process, TRIGGER_STOP_TIMEOUT, &moment->freeze));
        TRY(freeze_check_complete(moment->freeze));
        freeze_leave_at_exec(moment->freeze, must_detach, watcher);
        freeze_check_exits(moment->freeze,
                           exception_watch_check(watcher->triggers->exceptions, watcher->process, &trigger_exit_check));
        freeze_watch(moment->freeze);
    }
    TRY(process_release(watcher->process));
    warn_user(warner, "watching process %d", process_id(watcher->process));
    return wait_for_cause(watcher, signals, moment);
}

struct error *trigger_await(struct process *process, const struct triggers *triggers, const struct warner *warner,
                            struct dump_moment *out)
{
    *out = (struct dump_moment){DUMP_ON_REQUEST};
    if (trigger_is_set(triggers)) {
        sigset_t signals = helper_process_ending_signals();
        sigset_t before;
        sigaddset(&signals, SIGCHLD);
        sigprocmask(SIG_BLOCK, &signals, &before);
        struct watcher watcher = {process, triggers, {process, triggers->hang}};
        struct error *error = start_and_wait(&watcher, &signals, warner, out);
        out->seen_wait = watcher.hang.seen_wait;
        hang_watch_free(&watcher.hang);
        sigprocmask(SIG_SETMASK, &before, NULL);
        TRY(error);
    }
    out->stopped_at = clock_now();
    TRY(out->freeze ? freeze_again(out->freeze, TRIGGER_STOP_TIMEOUT)
                    : freeze_process(process, TRIGGER_STOP_TIMEOUT, &out->freeze));
    trigger_note_exception(triggers, process, out);
    return NULL;
}
