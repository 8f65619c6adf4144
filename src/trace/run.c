/* The life of a trace: attach, BEGIN, consume until something ends it, detach, END. */
#include "trace/state.h"

#include "base/blocking.h"
#include "base/clock.h"
#include "engine/unpaired_copies.h"
#include "output/report.h"
#include "target/process/processes.h"
#include "target/symbols/symbolizer.h"
#include "trace/engine_choice.h"
#include "trace/late_probes.h"
#include "trace/loss_report.h"
#include "trace/machine_figures.h"
#include "trace/resume_watchdog.h"
#include "trace/stacks/stack_tables.h"
#include "trace/target_report.h"
#include "trace/trace.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* Records never wake the tracer, which would cost them more than all else that they do. It looks by itself: often
 * enough that the fastest probe cannot fill a default buffer in between, and sooner when it finds one filling. */
#define IDLE_PAUSE (10 * MILLISECOND)
#define BUSY_PAUSE MILLISECOND
enum { BUSY_LOAD = 8, URGENT_LOAD = 32 };

enum { WATCH_SIGNALS, WATCH_OUTPUT, WATCH_CALLS, WATCH_NOTICES, WATCH_TARGETS };

struct run {
    struct trace *trace;
    const struct options *options;
    struct report *report;
    struct consumer *consumer;
    struct stack_tables *stack_tables;
    struct late_probes *late_probes;
    struct loss_report loss_report;
    struct pollfd *watched;
    size_t targets_left;
    bool is_over, owes_checkpoint;
    bool owes_records; /* probes have been on, and their last records are not read yet */
    struct target_report target_report;
    int calls; /* polls those of the engines */
    size_t engines_polled;
    unsigned load;
    int watchdog;
    uint64_t reported_losses;
    uint64_t last_drain, last_snapshot, last_status, last_figures, last_checkpoint;
};

static struct error *on_firing(void *context, const struct firing *firing)
{
    struct run *run = context;
    const struct trace_observer *observer = run->trace->request->observer;
    firing = stack_tables_locate_firing(run->stack_tables, firing);
    if (!observer || observer->keeps_report)
        TRY(report_firing(run->report, firing));
    return observer && observer->firing ? observer->firing(observer->context, firing) : NULL;
}

static struct error *on_fault(void *context, const struct fault *fault)
{
    struct run *run = context;
    TRY(report_flush(run->report));
    loss_report_tell_fault(&run->loss_report, fault);
    return NULL;
}

static void on_gap(void *context, const struct record_gap *gap)
{
    struct run *run = context;
    const struct trace_observer *observer = run->trace->request->observer;
    if (!observer || observer->keeps_report)
        report_gap(run->report, gap);
    else if (observer->gap)
        observer->gap(observer->context, gap);
}

static void on_aggregate(void *context, const struct aggregate_delta *delta)
{
    struct run *run = context;
    const struct trace_observer *observer = run->trace->request->observer;
    delta = stack_tables_locate_key(run->stack_tables, delta);
    if (!observer || !observer->aggregate || observer->aggregate(observer->context, delta))
        report_aggregate(run->report, delta);
}

static struct error *drain(struct run *run, bool is_last)
{
    TRY(consumer_drain(run->consumer, is_last, &run->load));
    return report_flush(run->report);
}

/* One that a firing holds up stays owed. */
static struct error *checkpoint(struct run *run)
{
    const struct trace_observer *observer = run->trace->request->observer;
    bool is_observed = observer && observer->checkpoint;
    TRY(drain(run, false));
    if (is_observed && !consumer_is_held_up(run->consumer))
        consumer_snapshot(run->consumer, false);
    run->owes_checkpoint = consumer_is_held_up(run->consumer);
    if (!is_observed || run->owes_checkpoint)
        return NULL;
    loss_report_tell_drops(&run->loss_report);
    return observer->checkpoint(observer->context);
}

static void set_running(const struct run *run, bool running)
{
    VECTOR_EACH(engine, &run->trace->engines)
        __atomic_store_n(&(*engine)->control->running, running, __ATOMIC_SEQ_CST);
}

static bool script_has_ended(const struct run *run)
{
    VECTOR_EACH(engine, &run->trace->engines)
        if (__atomic_load_n(&(*engine)->control->exited, __ATOMIC_ACQUIRE) || (*engine)->control->filled)
            return true;
    return false;
}

/* The wall clock can be set at any time. A reading that we were preempted in is taken again. */
static void set_wall_offset(const struct run *run)
{
    uint64_t offset = 0;
    for (uint64_t before = 0, attempt = 0; attempt < 10 && clock_now() - before > MILLISECOND / 2; attempt++) {
        before = clock_now();
        offset = clock_read(CLOCK_REALTIME) - before;
    }
    VECTOR_EACH(engine, &run->trace->engines) {
        uint64_t *known = &(*engine)->control->wall_offset;
        if (offset - *known + MILLISECOND > 2 * MILLISECOND)
            *known = offset;
    }
}

static void set_machine_figures(const struct run *run)
{
    if (run->trace->program->needs & NEED_MACHINE_FIGURES)
        VECTOR_EACH(engine, &run->trace->engines)
            machine_figures_read((*engine)->control->figures);
}

static void tell_matches(const struct trace *trace)
{
    const struct trace_request *request = trace->request;
    for (size_t index = 0; index < request->scripts.count && !request->options.quiet; index++) {
        const struct script *script = &request->scripts.items[index];
        const char *name = script->path ? script->path : script->text;
        size_t count = trace->script_probes[index].count;
        warn_user(&request->warner, "%s '%.*s' matched %zu probe%s", script->path ? "script" : "description",
                  (int)strcspn(name, script->path ? "" : "{/\n"), name, count, count == 1 ? "" : "s");
    }
    if (request->announcement)
        warn_user(&request->warner, "%s", request->announcement);
}

static void tell_lowered(const struct run *run, const char *option, uint64_t size)
{
    if (size > LARGEST_BUFFER)
        warn_user(&run->trace->request->warner, "%s lowered to %dm, which is the most", option, LARGEST_BUFFER >> 20);
}

static struct error *begin(struct run *run)
{
    struct trace *trace = run->trace;
    struct engine *first = trace_first_engine(trace);
    tell_lowered(run, "bufsize", run->options->bufsize);
    tell_lowered(run, "aggsize", run->options->aggsize);
    tell_lowered(run, "dynvarsize", run->options->dynvarsize);
    set_wall_offset(run);
    set_machine_figures(run);
    VECTOR_EACH(engine, &trace->engines)
        unpaired_copies_mute(&trace->plan.probes, (*engine)->memory);
    symbolizer_begin(trace->host.symbolizer);
    if (trace->plan.begin)
        TRY(first->operations->fire(first, trace->plan.begin));
    run->is_over = script_has_ended(run);
    if (!run->is_over) {
        run->owes_records = true;
        set_running(run, true);
        VECTOR_EACH(engine, &trace->engines)
            TRY((*engine)->operations->start(*engine));
    }
    tell_matches(trace);
    target_report_begin(&run->target_report, trace);
    if (run->is_over)
        return NULL;
    if (run->options->bufpolicy == BUFFER_SWITCH)
        TRY(drain(run, false));
    VECTOR_EACH(target, &trace->targets)
        TRY(process_release(*target));
    return NULL;
}

bool trace_tell_failure(const struct trace *trace, struct process *target)
{
    const struct warner *warner = &trace->request->warner;
    struct process_end end = {0};
    process_has_ended(target, &end);
    if (end.signal)
        warn_user(warner, "pid %d terminated by SIG%s", process_id(target), sigabbrev_np(end.signal) ?: "RT");
    else if (end.status)
        warn_user(warner, "pid %d exited with status %d", process_id(target), end.status);
    return end.signal || end.status;
}

static void tell_end(const struct run *run, struct process *target)
{
    if (process_has_ended(target, NULL) && !run->options->quiet && !trace_tell_failure(run->trace, target))
        warn_user(&run->trace->request->warner, "pid %d has exited", process_id(target));
}

/* Serving a process can add an engine. */
static void poll_new_engines(struct run *run)
{
    const struct engines *engines = &run->trace->engines;
    for (; run->engines_polled < engines->count; run->engines_polled++)
        if (engines->items[run->engines_polled]->calls >= 0)
            epoll_ctl(run->calls, EPOLL_CTL_ADD, engines->items[run->engines_polled]->calls,
                      &(struct epoll_event){EPOLLIN});
}

static void serve_processes(void *context)
{
    struct run *run = context;
    VECTOR_EACH(engine, &run->trace->engines)
        (*engine)->operations->serve(*engine);
    poll_new_engines(run);
}

static struct error *await_news(struct run *run, uint64_t pause)
{
    blocking_write_messages();
    size_t targets = run->trace->targets.count;
    struct timespec timeout = clock_span(pause);
    if (ppoll(run->watched, WATCH_TARGETS + targets, &timeout, NULL) <= 0)
        return NULL;
    if (run->watched[WATCH_OUTPUT].revents & POLLERR)
        return error_system(EPIPE, "cannot write to standard output");
    if (run->watched[WATCH_OUTPUT].revents)
        run->watched[WATCH_OUTPUT].fd = -1;
    if (run->watched[WATCH_CALLS].revents)
        serve_processes(run);

    struct signalfd_siginfo signal;
    if (run->watched[WATCH_SIGNALS].revents && read(run->watched[WATCH_SIGNALS].fd, &signal, sizeof signal) > 0) {
        if (signal.ssi_signo == SIGUSR1)
            TRY(checkpoint(run));
        else
            run->is_over = true;
    }
    for (size_t index = 0; index < targets; index++) {
        if (run->watched[WATCH_TARGETS + index].revents) {
            run->watched[WATCH_TARGETS + index].fd = -1;
            run->targets_left--;
            if (run->options->bufpolicy == BUFFER_SWITCH)
                TRY(drain(run, false));
            tell_end(run, run->trace->targets.items[index]);
        }
    }
    return NULL;
}

static void review_processes(const struct run *run)
{
    processes_refresh(run->trace->host.processes);
    VECTOR_EACH(engine, &run->trace->engines)
        (*engine)->operations->review(*engine);
}

static void tend_engines(struct run *run)
{
    VECTOR_EACH(engine, &run->trace->engines)
        (*engine)->operations->tend(*engine);
    poll_new_engines(run);
}

static bool has_lost_all_processes(const struct run *run)
{
    if (!run->trace->targets.count || run->targets_left)
        return false;
    VECTOR_EACH(engine, &run->trace->engines)
        if ((*engine)->operations->has_descendants(*engine))
            return false;
    return true;
}

static bool has_callers(const struct trace *trace)
{
    VECTOR_EACH(engine, &trace->engines)
        if ((*engine)->calls >= 0)
            return true;
    return false;
}

static bool is_due(uint64_t *last, uint64_t period, uint64_t now)
{
    if (now - *last < period)
        return false;
    *last = now;
    return true;
}

static bool has_had_enough(const struct trace_request *request, uint64_t elapsed)
{
    const struct trace_observer *observer = request->observer;
    if (observer && observer->progress && !observer->progress(observer->context, elapsed))
        return true;
    return request->duration && elapsed >= request->duration;
}

static struct error *consume(struct run *run)
{
    const struct options *options = run->options;
    uint64_t start = clock_now();
    run->last_drain = run->last_snapshot = run->last_status = run->last_checkpoint = start;
    uint64_t period = run->trace->request->observer ? run->trace->request->observer->checkpoint_period : 0;
    uint64_t idle = larger(run->trace->request->observer ? run->trace->request->observer->idle_pause : 0, IDLE_PAUSE);
    while (!run->is_over && !script_has_ended(run)) {
        uint64_t pause = run->load >= URGENT_LOAD ? 0 : run->load >= BUSY_LOAD ? BUSY_PAUSE : idle;
        TRY(await_news(run, options->switchrate ? smaller(options->switchrate, IDLE_PAUSE) : pause));
        tend_engines(run);
        run->is_over |= has_lost_all_processes(run);
        processes_release_stragglers(run->trace->host.processes);
        stack_tables_serve(run->stack_tables);
        uint64_t now = clock_now();
        if (options->bufpolicy == BUFFER_SWITCH && is_due(&run->last_drain, options->switchrate, now))
            TRY(drain(run, false));
        if (consumer_snapshot_is_due(run->consumer) || is_due(&run->last_snapshot, options->aggrate, now))
            consumer_snapshot(run->consumer, false);
        if (is_due(&run->last_figures, 100 * MILLISECOND, now))
            set_machine_figures(run);
        if (is_due(&run->last_status, SECOND, now)) {
            loss_report_tell_drops(&run->loss_report);
            if (run->reported_losses != run->trace->losses)
                resume_watchdog_ask(run->watchdog);
            run->reported_losses = run->trace->losses;
            set_wall_offset(run);
            review_processes(run);
            target_report_review(&run->target_report, run->trace, now - start);
            stack_tables_review(run->stack_tables, report_aggregates(run->report));
        }
        run->is_over |= has_had_enough(run->trace->request, now - start);
        if (!run->is_over && (run->owes_checkpoint || (period && is_due(&run->last_checkpoint, period, now))))
            TRY(checkpoint(run));
    }
    return NULL;
}

static void tell_waits(const struct run *run)
{
    unsigned long long milliseconds = consumer_time_waited(run->consumer) / MILLISECOND;
    if (milliseconds)
        warn_user(&run->trace->request->warner,
                  "threads waited %llu ms in all for room in the buffers, which their times include", milliseconds);
}

/* The buffers are emptied before END fires, so that it always has room. */
static struct error *end(struct run *run, int *status)
{
    struct trace *trace = run->trace;
    struct engine *first = trace_first_engine(trace);
    set_running(run, false);
    review_processes(run);
    VECTOR_EACH(engine, &trace->engines)
        (*engine)->operations->detach(*engine);
    blocking_set_duty(NULL);
    TRY(drain(run, true));
    VECTOR_EACH(engine, &trace->engines)
        if ((*engine)->control->exited)
            first->control->status = (*engine)->control->status;
    if (trace->plan.end) {
        TRY(first->operations->fire(first, trace->plan.end));
        TRY(drain(run, true));
    }
    consumer_snapshot(run->consumer, true);
    loss_report_tell_drops(&run->loss_report);
    target_report_end(&run->target_report, trace);
    tell_waits(run);
    run->owes_records = false;
    *status = (int)first->control->status;
    return trace->request->observer ? NULL : report_finish(run->report, trace->losses);
}

static struct error *run_with_signals(struct run *run, int signals, int *status)
{
    struct trace *trace = run->trace;
    struct trace_request *request = trace->request;
    TRY(report_create(&(struct report_setup){.options = &request->options,
                                             .aggregations = &trace->program->aggregations,
                                             .processes = trace->host.processes,
                                             .symbolizer = trace->host.symbolizer,
                                             .actions = &trace->program->actions,
                                             .kernel = trace->host.kernel,
                                             .output_path = request->output_path,
                                             .replaces_output = request->replaces_output,
                                             .records = request->records,
                                             .warner = request->warner,
                                             .dump = request->dump},
                      &trace->report));
    run->report = trace->report;
    run->stack_tables = stack_tables_create(&trace->plan, &trace->host, &trace->engines);
    run->late_probes = late_probes_create(trace, run->stack_tables);
    TRY(trace_blame_ended_target(trace, trace_create_engines(trace, late_probes_matcher(run->late_probes))));
    poll_new_engines(run);
    run->consumer = consumer_create(&trace->plan, &trace->engines,
                                    (struct consumer_sink){on_firing, on_fault, on_aggregate, run, on_gap});
    if (request->observer && request->observer->spools)
        TRY(consumer_start_spool(run->consumer));
    run->loss_report = (struct loss_report){&trace->compilation, &trace->engines, run->consumer,    request->warner,
                                            &trace->losses,      run->report,     request->observer};

    run->targets_left = trace->targets.count;
    run->watched = ARENA_ARRAY(&trace->arena, struct pollfd, WATCH_TARGETS + trace->targets.count);
    run->watched[WATCH_SIGNALS] = (struct pollfd){.fd = signals, .events = POLLIN};
    run->watched[WATCH_OUTPUT].fd = request->output_path || request->observer ? -1 : STDOUT_FILENO;
    run->watched[WATCH_CALLS] = (struct pollfd){.fd = has_callers(trace) ? run->calls : -1, .events = POLLIN};
    run->watched[WATCH_NOTICES].events = POLLIN;
    TRY(stack_tables_start(run->stack_tables, &run->watched[WATCH_NOTICES].fd));
    for (size_t index = 0; index < trace->targets.count; index++)
        run->watched[WATCH_TARGETS + index] =
            (struct pollfd){.fd = process_descriptor(trace->targets.items[index]), .events = POLLIN};
    if (run->watched[WATCH_CALLS].fd >= 0)
        blocking_set_duty(&(struct duty){run->watched[WATCH_CALLS].fd, serve_processes, run});
    TRY(begin(run));
    TRY(consume(run));
    return end(run, status);
}

/* The signals stay blocked afterwards, so that a second Ctrl-C cannot cut the clean-up short. */
struct error *trace_run(struct trace *trace, int *status)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGUSR1);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as it is under nohup */
        sigaddset(&set, SIGHUP);
    sigprocmask(SIG_BLOCK, &set, NULL);
    SCOPED(descriptor_close) int signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    SCOPED(descriptor_close) int calls = signals < 0 ? -1 : epoll_create1(EPOLL_CLOEXEC);
    if (calls < 0)
        return error_system(errno, "cannot watch for signals");

    struct run run = {.trace = trace, .options = &trace->request->options, .calls = calls};
    struct error *error = resume_watchdog_start(trace, &run.watchdog);
    if (!error)
        error = run_with_signals(&run, signals, status);
    blocking_set_duty(NULL);
    if (!run.owes_records && !trace->losses)
        resume_watchdog_dismiss(run.watchdog);
    descriptor_close(&run.watchdog);
    loss_report_free(&run.loss_report);
    consumer_destroy(run.consumer);
    VECTOR_EACH(engine, &trace->engines) /* which use the matcher */
        (*engine)->operations->detach(*engine);
    late_probes_destroy(run.late_probes);
    trace->imprecision = stack_tables_imprecision(run.stack_tables);
    stack_tables_destroy(run.stack_tables);
    return error;
}
