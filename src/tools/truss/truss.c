#include "tools/truss/truss.h"

#include "base/clock.h"
#include "output/destination.h"
#include "target/process/process.h"
#include "tools/truss/summary.h"
#include "tools/truss/under_way.h"

#define WAITING_TIME (250 * MILLISECOND)

enum { BATCH_SIZE = 64 << 10, BUFFER_SIZE = 8 << 20 };

struct truss {
    struct script_run *run;
    const struct truss_plan *plan;
    struct truss_log log;
    struct pairing *pairing;
    struct selector selector; /* resolved */
    struct destination destination;
    bool is_open, has_begun;
    struct error *error; /* of writing */
    uint64_t last_look;
};

/* The file of -o stays as it is until tracing has begun. */
static struct error *flush(struct truss *truss)
{
    if (!truss->is_open) {
        TRY(destination_open(truss->plan->output_path, &truss->destination));
        truss->is_open = true;
        if (truss->plan->output_path)
            TRY(destination_truncate(&truss->destination));
    }
    return truss->log.text.length ? destination_write(&truss->destination, &truss->log.text) : NULL;
}

static struct error *on_firing(void *context, const struct firing *firing)
{
    struct truss *truss = context;
    if (firing->probe->flow == PROBE_FLOW_NONE && string_equals(firing->probe->name.name, "exec-success"))
        warn_user(&truss->run->warner, "pid %d now runs a 32-bit program, whose system calls are not shown",
                  firing->thread);
    else
        pairing_take(truss->pairing, firing);
    return truss->log.text.length >= BATCH_SIZE ? flush(truss) : NULL;
}

static void on_gap(void *context, const struct record_gap *gap)
{
    struct truss *truss = context;
    if (!truss->plan->is_summary)
        pairing_take_gap(truss->pairing, gap);
}

static void begin(struct truss *truss)
{
    struct script_run *run = truss->run;
    struct call_selection selection = {0};
    truss->has_begun = true;
    error_free(call_selection_read(&truss->plan->calls, &selection));
    if (!truss->plan->is_summary)
        under_way_find(&run->targets, &truss->selector, &selection, truss->pairing);
    if (!run->targets.command)
        warn_user(&run->warner, "tracing %s%s", run->subject, run->duration ? "" : " until Ctrl-C");
}

/* A descendant that is followed need not meet the selector, so then only a call that renames a process is in question.
 */
static bool has_left(const void *context, const struct call *call)
{
    const struct truss *truss = context;
    const struct targets *targets = &truss->run->targets;
    if (!selector_is_given(&truss->selector) ||
        (targets->follows && !call->type->starts_program && !string_equals(call->type->name, "prctl")))
        return false;
    return !under_way_is_target(targets, &truss->selector, call->process);
}

/* The records up to the previous look have come by now, however long the output took. */
static bool on_progress(void *context, __attribute__((unused)) uint64_t elapsed)
{
    struct truss *truss = context;
    if (!truss->has_begun)
        begin(truss);
    if (truss->plan->is_summary)
        return true;
    uint64_t now = clock_now();
    if (now - truss->last_look >= WAITING_TIME / 2) {
        uint64_t long_ago = truss->last_look ? truss->last_look - WAITING_TIME : 0;
        pairing_sweep(truss->pairing, long_ago, has_left, truss);
        pairing_show_waiting(truss->pairing, long_ago);
        truss->last_look = now;
    }
    truss->error = flush(truss);
    return !truss->error;
}

static struct error *follow(struct truss *truss)
{
    struct script_run *run = truss->run;
    const struct truss_plan *plan = truss->plan;
    if (!plan->is_summary)
        truss_log_begin(&truss->log);
    struct error *error = script_run_execute(
        run, &(struct trace_observer){on_firing, on_progress, truss, .gap = on_gap, .spools = !plan->is_summary});
    TRY(error_first(error, truss->error));
    pairing_sweep(truss->pairing, UINT64_MAX, has_left, truss);
    pairing_finish(truss->pairing);
    uint64_t calls =
        plan->is_summary ? summary_write(run, plan, &truss->log.text) : pairing_count_calls(truss->pairing);
    TRY(flush(truss));
    if (run->losses && !plan->is_summary)
        warn_user(&run->warner, "calls are missing; show fewer with --calls, raise bufsize, or give --summary");
    if (!calls)
        warn_user(&run->warner, "no system call%s was seen", plan->calls.count ? " that --calls names" : "");
    return NULL;
}

static void show_no_status(__attribute__((unused)) const char *words)
{
}

struct error *truss_run(struct script_run *run, const struct truss_plan *plan)
{
    run->show_status = show_no_status; /* it would be mixed with the calls */
    run->holds_at_exec = true;
    TRY(script_run_open(run, "truss.d", truss_script(plan, &run->targets, &run->arena)));
    script_run_tell_of_workers(run);
    if (!run->request.options.is_bufsize_chosen && !plan->is_summary)
        run->request.options.bufsize = BUFFER_SIZE;
    pid_t first = trace_process(run->trace) ? process_id(trace_process(run->trace)) : 0;
    struct truss truss = {run, plan, .selector = run->targets.selector};
    TRY(selector_resolve(&truss.selector, &run->arena));
    truss.log = (struct truss_log){.is_json = plan->is_json,
                                   .has_times = plan->has_times,
                                   .only_process = targets_are_many(&run->targets) ? 0 : first};
    truss.pairing = pairing_create(&truss.log, plan->only_failures, run->targets.command ? first : 0);
    struct error *error = follow(&truss);
    pairing_destroy(truss.pairing);
    truss_log_free(&truss.log);
    destination_close(&truss.destination);
    return error;
}
