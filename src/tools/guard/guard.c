#include "tools/guard/guard.h"

#include "target/process/processes.h"
#include "target/ptrace/process_tree.h"
#include "tools/analyze/analyze.h"
#include "tools/guard/answers.h"
#include "tools/guard/exec_check.h"
#include "tools/guard/setup.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

struct watch {
    const struct guard_request *request;
    struct guard_setup setup;
    struct process_tree process_tree;
    struct process_tree_event event;
    struct guard_answers answers;
    uint64_t unguarded;
    bool has_told_of_mappings, has_told_of_memory, has_told_of_filter;
    bool has_crash, has_finding, has_unexamined_fault;
};

static void release_processes(struct processes **processes)
{
    processes_destroy(*processes);
}

static struct error *examine_fault(struct watch *watch)
{
    SCOPED(release_processes) struct processes *processes = processes_create();
    struct process *process = NULL;
    TRY(processes_examine(processes, process_tree_process_of(watch->event.thread), watch->event.thread, &process));
    SCOPED(snapshot_release) struct snapshot *snapshot = NULL;
    TRY(process_tree_snapshot(process, &watch->event, &snapshot));
    watch->has_finding = guard_has_finding(snapshot);
    if (!watch->has_finding && !process_tree_fault_is_fatal(process, &watch->event))
        return process_tree_check_stopped(&watch->event);
    watch->has_crash = true;
    process_tree_stop_others(snapshot);
    SCOPED(analysis_free) struct analysis analysis = {0};
    analysis_run(snapshot, processes, NULL, &analysis);
    return watch->request->report(watch->request->context, &analysis);
}

static void tell_of_fallbacks(struct watch *watch)
{
    static const char consequence[] = "so some blocks get only fill patterns: stray reads are missed, and stray writes "
                                      "are found late";
    const struct warner *warner = &watch->request->warner;
    struct guard_counters counters = *watch->setup.counters;
    if (counters.short_of_mappings && !watch->has_told_of_mappings)
        warn_user(warner, "the kernel's limit on mappings is near, %s; raise vm.max_map_count, or use --sample",
                  consequence);
    if (counters.short_of_memory && !watch->has_told_of_memory)
        warn_user(warner, "guarded blocks have used their share of memory, %s; use --sample", consequence);
    if (counters.sandboxed && !watch->has_told_of_filter)
        warn_user(warner, "a seccomp filter forbids the calls that guard a block, or cannot be read, %s", consequence);
    watch->has_told_of_filter = counters.sandboxed;
    watch->has_told_of_mappings = counters.short_of_mappings;
    watch->has_told_of_memory = counters.short_of_memory;
}

static void add_count(struct text *words, uint64_t count, const char *what)
{
    if (count)
        text_format(words, ", %" PRIu64 " %s", count, what);
}

static void add_processes(struct text *words, uint64_t count, const char *what)
{
    if (count)
        text_format(words, "; %" PRIu64 " %s %s", count, count == 1 ? "process" : "processes", what);
}

/* The heap is called clean only if blocks were checked, none that was sampled went unchecked, and every process was
 * guarded and seen to its end. */
static void sum_up(const struct watch *watch, struct guard_outcome *outcome)
{
    struct guard_counters counters = *watch->setup.counters;
    const struct guard_answers *answers = &watch->answers;
    uint64_t patterned = counters.short_of_mappings + counters.short_of_memory + counters.sandboxed;
    outcome->is_clean = (counters.guarded || patterned) && !watch->has_crash && !watch->has_unexamined_fault &&
                        !watch->unguarded && !answers->uncounted && !answers->last_signal && !answers->released &&
                        !counters.unsettled && !counters.unchecked;
    struct text words = {0};
    if (counters.guarded || patterned)
        text_format(&words, "%s%" PRIu64 " blocks were guarded", outcome->is_clean ? "no heap corruption found: " : "",
                    counters.guarded);
    else if (counters.unchecked || answers->uncounted)
        text_format(&words, "no block is known to have been checked");
    else
        text_format(&words, "nothing was checked: no block %s",
                    watch->request->sample > 1 ? "was sampled" : "came from malloc() or its kin");
    if (watch->has_unexamined_fault)
        text_format(&words, ", but a fault that could not be examined may have been heap corruption");
    add_count(&words, patterned, "had only fill patterns");
    add_count(&words, counters.unchecked, "found no room and went unchecked");
    add_count(&words, counters.left_open, "stayed accessible when freed");
    add_processes(&words, counters.merged, "ran out of mappings, and gave up guard pages");
    add_processes(&words, watch->unguarded, "ran unguarded");
    add_processes(&words, answers->uncounted, "could not report on blocks");
    add_processes(&words, answers->released, "went to another tracer");
    add_processes(&words, counters.unsettled, "did not make a last check of fill patterns");
    add_processes(&words, answers->killed, "died of a signal");
    if (answers->last_signal && !answers->killed)
        text_format(&words, "; a thread died of a signal");
    if (answers->last_signal)
        text_format(&words, " (%s)", strsignal(answers->last_signal));
    outcome->summary = words;
}

static struct error *admit_program(struct watch *watch, bool *should_leave)
{
    struct error *error = guard_exec_check(watch->event.thread, watch->setup.library_path, should_leave);
    guard_answers_note_exec(&watch->answers, watch->event.thread, !error);
    return error;
}

/* Trouble with one process is no reason to end the others. */
static void take_exec(struct watch *watch)
{
    pid_t id = watch->event.thread;
    bool should_leave = false;
    struct error *error = admit_program(watch, &should_leave);
    if (error && error->number != ESRCH) {
        warn_user(&watch->request->warner, "process %d is not guarded%s: %s", id,
                  should_leave ? ", nor is what it starts" : "", error->message);
        watch->unguarded++;
    }
    if (error && (guard_exec_repeat_for_privileges(id) || should_leave)) {
        process_tree_release(&watch->process_tree, id, 0);
        guard_answers_forget(&watch->answers, id);
        watch->event.thread = 0;
    }
    error_free(error);
}

static void take_fault(struct watch *watch)
{
    struct error *error = examine_fault(watch);
    if (!error)
        return;
    error = error_first(process_tree_check_stopped(&watch->event), error);
    warn_user(&watch->request->warner, "process %d had a fault that cannot be reported: %s", watch->event.thread,
              error->message);
    watch->has_unexamined_fault = true;
    error_free(error);
}

static struct error *follow(struct watch *watch, struct guard_outcome *outcome)
{
    const struct guard_request *request = watch->request;
    TRY(guard_setup_create(request->sample, request->guards_underruns, &watch->setup));
    guard_answers_start(&watch->answers, &watch->process_tree, &watch->setup);
    TRY(process_tree_start(request->command, &watch->process_tree, &watch->event));
    TRY(error_prefix(admit_program(watch, &(bool){false}), "cannot guard %s", request->command[0]));
    while (watch->event.kind != PROCESS_TREE_GONE && !watch->has_finding) {
        process_tree_next(&watch->process_tree, &watch->event);
        guard_answers_catch_up(&watch->answers);
        tell_of_fallbacks(watch);
        if (watch->event.kind == PROCESS_TREE_EXEC)
            take_exec(watch);
        if (watch->event.kind == PROCESS_TREE_FAULT)
            take_fault(watch);
    }
    int end = watch->process_tree.status;
    outcome->status = watch->has_finding ? 1 : WIFSIGNALED(end) ? 128 + WTERMSIG(end) : WEXITSTATUS(end);
    if (!watch->has_finding)
        sum_up(watch, outcome);
    return NULL;
}

struct error *guard_run(const struct guard_request *request, struct guard_outcome *outcome)
{
    struct watch watch = {request};
    struct error *error = follow(&watch, outcome);
    /* The command may have been released, and then process_tree_end() does not kill it. */
    if (watch.process_tree.command && !watch.process_tree.has_ended)
        kill(watch.process_tree.command, SIGKILL);
    process_tree_end(&watch.process_tree);
    guard_setup_remove(&watch.setup, watch.answers.released);
    guard_answers_free(&watch.answers);
    return error;
}
