#include "tools/events/events.h"

#include "base/clock.h"
#include "engine/kernel/engine.h"
#include "managed/runtimes.h"
#include "output/destination.h"
#include "tools/events/log.h"
#include "tools/events/records.h"
#include "tools/events/script.h"
#include "tools/events/summary.h"

#include <stdlib.h>

#define PERIOD (250 * MILLISECOND)

enum { BATCH_SIZE = 64 << 10 };

/* Finalizers are many and alike, so a process gets a line for each period. */
struct finalizers {
    struct managed_event since_last; /* with the queue at its longest; its time is 0 if there is no news */
    int64_t waiting;
    pid_t process;
};

struct watcher {
    struct script_run *run;
    const struct events_plan *plan;
    struct run_runtimes runtimes;
    struct event_records records;
    struct event_log log;
    struct event_summary summary;
    struct table finalizers; /* by process, on the heap */
    struct destination destination;
    bool is_open, has_begun;
    uint64_t last_period;
    struct error *error; /* of writing */
};

/* The file of -o stays as it is until tracing has begun. */
static struct error *flush(struct watcher *watcher)
{
    if (!watcher->is_open) {
        TRY(destination_open(watcher->plan->output_path, &watcher->destination));
        watcher->is_open = true;
        if (watcher->plan->output_path)
            TRY(destination_truncate(&watcher->destination));
    }
    return watcher->log.text.length ? destination_write(&watcher->destination, &watcher->log.text) : NULL;
}

static void show(struct watcher *watcher, const struct managed_event *event)
{
    if (!(watcher->plan->kinds >> event->kind & 1))
        return;
    event_summary_add(&watcher->summary, event);
    if (!watcher->plan->is_summary)
        event_log_add(&watcher->log, event);
}

/* Those that were waiting before the run are not known, so the queue's length is the least that it can be. */
static void count_finalizers(struct watcher *watcher, const struct managed_event *event)
{
    struct finalizers *counts = table_find(&watcher->finalizers, &event->process, sizeof event->process);
    if (!counts) {
        counts = memory_allocate(1, sizeof *counts);
        counts->process = event->process;
        table_insert(&watcher->finalizers, &counts->process, sizeof counts->process, counts);
    }
    struct managed_event *sum = &counts->since_last;
    if (!sum->time) {
        *sum = managed_event_of(EVENT_FINALIZERS, event->language, event->time);
        sum->process = event->process;
    }
    sum->queued += (uint32_t)event->queued;
    sum->finalized += (uint32_t)event->finalized;
    counts->waiting += (uint32_t)event->queued;
    counts->waiting -= (int64_t)smaller(counts->waiting, (uint32_t)event->finalized);
    sum->waiting = sum->waiting > counts->waiting ? sum->waiting : counts->waiting;
}

static void show_sum(struct watcher *watcher, struct managed_event *sum)
{
    const struct managed_runtime *runtime = managed_runtime_named(sum->language);
    if (!run_runtimes_offer(&watcher->runtimes, runtime, FACT_FINALIZERS))
        sum->finalized = sum->waiting = EVENT_UNKNOWN;
    if (!run_runtimes_offer(&watcher->runtimes, runtime, FACT_FINALIZER_QUEUE))
        sum->queued = sum->waiting = EVENT_UNKNOWN;
    show(watcher, sum);
    sum->time = 0;
}

/* Only a living process with a queue is remembered, and at the end none. */
static void show_finalizers(struct watcher *watcher, bool is_last)
{
    struct table kept = {0};
    void *each = NULL;
    for (size_t position = 0; table_next(&watcher->finalizers, &position, &each);) {
        struct finalizers *counts = each;
        if (counts->since_last.time)
            show_sum(watcher, &counts->since_last);
        SCOPED(descriptor_close) int directory = counts->waiting && !is_last ? procfs_open_thread(counts->process) : -1;
        if (directory >= 0)
            table_insert(&kept, &counts->process, sizeof counts->process, counts);
        else
            free(counts);
    }
    table_free(&watcher->finalizers);
    watcher->finalizers = kept;
}

static void take_event(void *context, const struct managed_event *event)
{
    struct watcher *watcher = context;
    struct managed_event shown = *event;
    if (event->kind == EVENT_FINALIZERS) {
        count_finalizers(watcher, event);
        return;
    }
    if (event->kind == EVENT_EXCEPTION && (!shown.type || !*shown.type))
        shown.type = "[unknown]";
    if (event->kind != EVENT_FAILED_LOAD)
        show(watcher, &shown);
    shown.kind = EVENT_FAILED_LOAD;
    if (event->name)
        show(watcher, &shown);
}

static void take_stream(void *context, pid_t process)
{
    struct watcher *watcher = context;
    run_runtimes_take_process(&watcher->runtimes, process);
}

static struct error *on_firing(void *context, const struct firing *firing)
{
    struct watcher *watcher = context;
    watcher->log.start = watcher->log.start ?: firing->timestamp; /* BEGIN's */
    watcher->records.namer = trace_namer(watcher->run->trace);
    event_records_take(&watcher->records, firing);
    return watcher->log.text.length >= BATCH_SIZE ? flush(watcher) : NULL;
}

static void on_gap(void *context, const struct record_gap *gap)
{
    struct watcher *watcher = context;
    event_records_take_gap(&watcher->records, gap);
}

static void on_late_probe(void *context, const struct probe *probe, __attribute__((unused)) const struct module *module,
                          __attribute__((unused)) uint64_t address)
{
    struct watcher *watcher = context;
    run_runtimes_take_probe(&watcher->runtimes, probe);
}

/* The records up to the last period have come by now. */
static bool on_progress(void *context, __attribute__((unused)) uint64_t elapsed)
{
    struct watcher *watcher = context;
    struct script_run *run = watcher->run;
    run_runtimes_poll(&watcher->runtimes);
    if (!watcher->has_begun && !run->targets.command)
        warn_user(&run->warner, "watching %s%s", run->subject, run->duration ? "" : " until Ctrl-C");
    watcher->has_begun = true;
    uint64_t now = clock_now();
    if (now - watcher->last_period >= PERIOD) {
        event_records_sweep(&watcher->records, watcher->last_period - PERIOD);
        show_finalizers(watcher, false);
        watcher->last_period = now;
    }
    watcher->error = flush(watcher);
    return !watcher->error;
}

static unsigned facts_of(unsigned kinds)
{
    static const unsigned facts[] = {[EVENT_COLLECTION] = 1 << FACT_COLLECTIONS | 1 << FACT_FREED_BYTES,
                                     [EVENT_FINALIZERS] = 1 << FACT_FINALIZERS | 1 << FACT_FINALIZER_QUEUE,
                                     [EVENT_EXCEPTION] = 1 << FACT_EXCEPTIONS,
                                     [EVENT_FAILED_LOAD] = 1 << FACT_FAILED_LOADS};
    unsigned wanted = 0;
    for (size_t kind = 0; kind < COUNT_OF(facts); kind++)
        wanted |= kinds >> kind & 1 ? facts[kind] : 0;
    return wanted;
}

static struct error *watch(struct watcher *watcher)
{
    struct error *error =
        script_run_execute(watcher->run, &(struct trace_observer){on_firing, on_progress, watcher, .gap = on_gap,
                                                                  .late_probe = on_late_probe});
    run_runtimes_finish(&watcher->runtimes);
    event_records_finish(&watcher->records);
    show_finalizers(watcher, true);
    TRY(error_first(error, watcher->error));
    if (!watcher->runtimes.seen.count)
        warn_user(&watcher->run->warner,
                  "no runtime of Python, Java, .NET, Node or Go was seen, so only dlopen() was watched%s",
                  targets_are_many(&watcher->run->targets) ? "" : "; if a child has one, give -x follow");
    event_summary_write(&watcher->summary, &watcher->runtimes, watcher->plan->is_json, &watcher->log.text);
    return flush(watcher);
}

static void show_no_status(__attribute__((unused)) const char *words)
{
}

struct error *events_run(struct script_run *run, const struct events_plan *plan)
{
    run->show_status = show_no_status; /* it would be mixed with the events */
    struct watcher *watcher = ARENA_NEW(&run->arena, struct watcher);
    struct event_sink sink = {take_event, .context = watcher};
    *watcher = (struct watcher){run,
                                plan,
                                {run, plan->kinds, facts_of(plan->kinds), sink},
                                {sink, .take_stream = take_stream},
                                {plan->is_json, targets_are_many(&run->targets)},
                                .last_period = clock_now()};
    TRY(run_runtimes_open(&watcher->runtimes, "events.d", events_script(plan->kinds, &run->targets, &run->arena)));
    /* The process engine cannot follow a process into a program of Go's. */
    if (run->targets.follows && run->request.options.engine == ENGINE_AUTOMATIC && kernel_engine_is_allowed())
        run->request.options.engine = ENGINE_KERNEL;
    struct error *error = watch(watcher);
    text_free(&watcher->log.text);
    arena_free(&watcher->summary.arena);
    destination_close(&watcher->destination);
    return error;
}
