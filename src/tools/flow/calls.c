#include "tools/flow/calls.h"

#include "base/clock.h"
#include "base/spelling.h"
#include "engine/engine.h"
#include "engine/kernel/engine.h"
#include "target/process/process.h"
#include "target/space.h"
#include "tools/flow/call_pairing.h"
#include "tools/flow/function_sources.h"
#include "tools/flow/jumps.h"
#include "tools/flow/thread_names.h"
#include "tools/flow/thread_places.h"
#include "tools/function_patterns.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define THREAD_CHECK_PERIOD (50 * MILLISECOND)

enum { KERNEL_BUFFER_SIZE = 8 << 20, PROCESS_BUFFER_SIZE = 16 << 20 };

struct followed_probe {
    const struct routine *routine; /* NULL if it is hidden */
    bool is_longjmp;
};

struct collector {
    struct script_run *run;
    const struct call_run *plan;
    struct followed_probe *probes; /* by id */
    size_t id_limit, probes_seen;
    struct call_pairing *pairing;
    struct jumps *jumps;
    struct thread_places places; /* in a flow of many processes */
    struct thread_names names;
    struct function_sources sources;
    uint64_t last_firing, last_check;
    bool is_full, has_begun, is_exiting;
};

static bool wants_system_calls(const struct call_run *plan)
{
    VECTOR_EACH(pattern, &plan->hide)
        if (string_equals(*pattern, SYSTEM_CALL_MODULE))
            return false;
    return true;
}

static bool has_system_calls(const struct call_run *plan)
{
    return wants_system_calls(plan) && kernel_engine_is_allowed();
}

/* This must come before any other record that a thread can make first. */
static void add_processes(struct text *script, const struct call_run *plan, const char *entries, struct arena *arena)
{
    const char *first =
        plan->from ? arena_format(arena, "pid$target:%s:entry", pattern_function_fields(plan->from, arena)) : entries;
    if (plan->only.count)
        first = arena_format(arena, "%s,\npid$target::*setjmp:entry", first);
    script_run_add_script(script, "flow-processes.d", (const char *[]){"ENTRIES", first, "WHEN", "", NULL});
    if (plan->from)
        script_run_add_script(script, "flow-processes.d",
                              (const char *[]){"ENTRIES", entries, "WHEN", "self->open && ", NULL});
}

static void add_system_calls(struct text *script, const char *const *values, bool has_many)
{
    if (has_many)
        script_run_add_script(script, "flow-syscall-processes.d", values);
    script_run_add_script(script, "flow-syscalls.d", values);
    if (has_many)
        script_run_add_script(script, "flow-syscall-execs.d", values);
}

const char *calls_script(const struct call_run *plan, const struct targets *targets, struct arena *arena)
{
    bool has_many = targets_are_many(targets);
    const char *to = plan->to ?: plan->from;
    const char *entries = patterns_describe(&plan->only, "entry", arena);
    const char *returns = patterns_describe(&plan->only, "return", arena);
    /* clang-format off */
    const char *const values[] = {
        "FROM", pattern_function_fields(plan->from ?: "", arena),
        "TO", pattern_function_fields(to ?: "", arena),
        "NESTS", plan->from && string_equals(plan->from, to) ? "1" : "0",
        "FOLLOWED", plan->from ? "self->open" : "1",
        "FUNCTIONS", arena_format(arena, "%s,\n%s", entries, returns),
        "ENTRIES", entries,
        "MAY_MISS", plan->only.count || plan->from || plan->awaits || has_many ? "yes" : "no",
        "IS_TARGET", has_many ? "istarget" : "pid == $target",
        NULL,
    };
    /* clang-format on */
    SCOPED(text_free) struct text script = {0};
    if (has_many)
        add_processes(&script, plan, entries, arena);
    if (plan->from) {
        script_run_add_script(&script, "flow-from.d", values);
        script_run_add_script(&script, "flow-resume.d", values);
    }
    script_run_add_script(&script, "flow.d", values);
    if (plan->only.count)
        script_run_add_script(&script, "flow-jumps.d", values);
    if (plan->from)
        script_run_add_script(&script, "flow-suspend.d", values);
    if (has_system_calls(plan))
        add_system_calls(&script, values, has_many);
    else if (has_many)
        script_run_add_script(&script, "flow-execs.d", values);
    if (plan->most_calls && has_system_calls(plan))
        script_run_add_script(&script, "flow-thread-names.d", values);
    if (to)
        script_run_add_script(&script, plan->from ? "flow-to.d" : "flow-until.d", values);
    if (!plan->most_calls)
        script_run_add_script(&script, "profile-calls.d", values);
    if (!plan->most_calls && has_system_calls(plan))
        script_run_add_script(&script, "profile-syscalls.d", values);
    return targets_adapt_script(targets, text_string(&script), arena);
}

static bool mark_named(const struct script_run *run, const char *pattern, const struct probes *probes, bool *is_named)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct modules modules = {0};
    trace_list_modules(run->trace, &arena, &modules);
    return pattern_mark(pattern, &modules, probes, is_named);
}

/* Fails if a pattern names nothing. */
static struct error *check_patterns(struct script_run *run, const char *flag, const struct strings *patterns)
{
    VECTOR_EACH(pattern, patterns)
        if (!string_equals(*pattern, SYSTEM_CALL_MODULE) &&
            !mark_named(run, *pattern, trace_script_probes(run->trace, 0), NULL))
            return error_new("%s %s names no module or function that is followed in %s", flag, *pattern, run->subject);
    return NULL;
}

static bool is_among(struct script_run *run, const char *function, const struct probes *probes)
{
    const char *pattern = strchr(function, '`') ? function : arena_format(&run->arena, "*`%s", function);
    return mark_named(run, pattern, probes, NULL);
}

/* Under --only and --from, the compiler lets a description match nothing. */
static struct error *check_function(struct script_run *run, const char *flag, const char *function)
{
    const struct probes *probes = trace_script_probes(run->trace, 0);
    if (!function || is_among(run, function, probes))
        return NULL;
    const char *mark = strchr(function, '`');
    struct spelling spelling = {.written = mark ? mark + 1 : function};
    VECTOR_EACH(probe, probes)
        spelling_consider(&spelling, (*probe)->name.function);
    return error_new("%s %s names no function in %s%s", flag, function, run->subject,
                     spelling.best ? arena_format(&run->arena, " (did you mean %s?)", spelling.best) : "");
}

static struct error *check_plan(struct script_run *run, const struct call_run *plan)
{
    struct modules modules = {0};
    trace_list_modules(run->trace, &run->arena, &modules);
    if (!modules.count) /* a selector has chosen no process yet */
        return NULL;
    TRY(check_patterns(run, "--only", &plan->only));
    TRY(check_function(run, "--from", plan->from));
    TRY(check_function(run, "--to", plan->to));
    return check_patterns(run, "--hide", &plan->hide);
}

/* If a return could not be probed, the call would be charged with the time and the calls that follow it. */
static void hide_without_return(const struct trace *trace, const struct probes *probes, bool *is_hidden)
{
    SCOPED(arena_free) struct arena arena = {0};
    const struct probes incomplete = trace_incomplete_probes(trace, &arena);
    VECTOR_EACH(lacking, &incomplete)
        VECTOR_EACH(probe, probes)
            is_hidden[(*probe)->id] |= (*lacking)->flow == PROBE_FLOW_RETURN && !(*lacking)->copy &&
                                       string_equals((*probe)->name.function, (*lacking)->name.function) &&
                                       string_equals((*probe)->name.module, (*lacking)->name.module);
}

static void hide_unasked_jumps(const struct collector *collector, const struct probes *probes, bool *is_hidden)
{
    const struct strings *only = &collector->plan->only;
    SCOPED(memory_release) bool *is_asked = memory_allocate(collector->id_limit, sizeof *is_asked);
    VECTOR_EACH(pattern, only)
        mark_named(collector->run, *pattern, probes, is_asked);
    VECTOR_EACH(probe, probes)
        is_hidden[(*probe)->id] |= only->count && !is_asked[(*probe)->id] && jumps_may_need(*probe);
}

/* For the probes that have been enabled since the last call. */
static void choose_routines(struct collector *collector)
{
    struct script_run *run = collector->run;
    const struct probes *all = trace_script_probes(run->trace, 0);
    if (collector->probes_seen == all->count)
        return;
    const struct probes probes = {all->items + collector->probes_seen, all->count - collector->probes_seen};
    collector->probes_seen = all->count;
    size_t known = collector->id_limit;
    VECTOR_EACH(probe, &probes)
        collector->id_limit = larger(collector->id_limit, (*probe)->id + 1);
    collector->probes = memory_resize(collector->probes, collector->id_limit, sizeof *collector->probes);
    memset(collector->probes + known, 0, (collector->id_limit - known) * sizeof *collector->probes);

    SCOPED(memory_release) bool *is_hidden = memory_allocate(collector->id_limit, sizeof *is_hidden);
    VECTOR_EACH(pattern, &collector->plan->hide)
        mark_named(run, *pattern, &probes, is_hidden);
    hide_without_return(run->trace, &probes, is_hidden);
    hide_unasked_jumps(collector, &probes, is_hidden);
    /* Few of the functions are ever called, so a routine is made when it first is. Until then this stands for it. */
    static const struct routine wanted = {0};
    VECTOR_EACH(probe, &probes)
        collector->probes[(*probe)->id] =
            (struct followed_probe){is_hidden[(*probe)->id] ? NULL : &wanted, jumps_is_longjmp(*probe)};
}

static const struct routine *routine_of(struct collector *collector, const struct probe *probe)
{
    const struct routine **routine = &collector->probes[probe->id].routine;
    bool is_system_call = probe->flow == PROBE_FLOW_SYSCALL;
    if (*routine && !(*routine)->name)
        *routine =
            routines_intern(&collector->run->profile.routines, is_system_call ? ROUTINE_SYSTEM_CALL : ROUTINE_USER,
                            is_system_call ? SYSTEM_CALL_MODULE : probe->name.module, probe->name.function);
    return *routine;
}

static uint64_t count_calls(const struct collector *collector)
{
    return call_pairing_accounts(collector->pairing)->calls;
}

static void note_exit(struct collector *collector, const struct firing *firing)
{
    if (collector->run->profile.has_processes)
        call_pairing_end_process(collector->pairing, firing->thread, firing->timestamp);
    else
        collector->is_exiting = true;
}

/* A function's record has a value only if it begins or ends a span. */
static void follow_firing(struct collector *collector, const struct firing *firing)
{
    const struct probe *probe = firing->probe;
    struct call_pairing *pairing = collector->pairing;
    bool has_value = firing->action_count && firing->actions[0].action->kind == ACTION_TRACE;
    int64_t value = has_value ? (int64_t)firing->actions[0].values[0].integer : 0;
    if (has_value && jumps_have_recorded(firing)) {
        jumps_follow(collector->jumps, pairing, firing);
    } else if (has_value && probe->flow == PROBE_FLOW_CALL) {
        collector->has_begun = true;
        call_pairing_begin(pairing, firing->thread);
    } else if (has_value && probe->flow == PROBE_FLOW_RETURN) {
        if (value == 0)
            call_pairing_end(pairing, firing->thread, firing->timestamp);
    } else if (probe->flow == PROBE_FLOW_CALL || probe->flow == PROBE_FLOW_SYSCALL) {
        call_pairing_enter(pairing, firing, routine_of(collector, probe));
        if (collector->probes[probe->id].is_longjmp)
            call_pairing_jump(pairing, firing, 0);
        if (probe->flow == PROBE_FLOW_SYSCALL && string_equals(probe->name.function, "exit_group"))
            note_exit(collector, firing);
    } else {
        call_pairing_leave(pairing, firing, value);
    }
}

static struct error *on_firing(void *context, const struct firing *firing)
{
    struct collector *collector = context;
    if (thread_names_take(&collector->names, firing) || collector->is_full)
        return NULL;
    choose_routines(collector);
    collector->last_firing = larger(collector->last_firing, firing->timestamp);
    if (!collector->run->profile.has_processes || thread_places_admit(&collector->places, firing))
        follow_firing(collector, firing);
    collector->is_full = collector->plan->most_calls && count_calls(collector) >= collector->plan->most_calls;
    return NULL;
}

static void on_gap(void *context, const struct record_gap *gap)
{
    struct collector *collector = context;
    if (!collector->is_full)
        call_pairing_lose(collector->pairing, gap);
}

static void keep_function(void *context, const struct probe *probe, const struct module *module, uint64_t address)
{
    struct collector *collector = context;
    if (collector->run->profile.wants_sources)
        function_sources_add(&collector->sources, probe, module, address);
}

static const struct routine *routine_if_called(void *context, const struct probe *probe)
{
    const struct collector *collector = context;
    const struct routine *routine = probe->id < collector->id_limit ? collector->probes[probe->id].routine : NULL;
    return routine && routine->name ? routine : NULL;
}

static bool on_progress(void *context, uint64_t elapsed)
{
    struct collector *collector = context;
    script_run_progress(collector->run, elapsed, "following", count_calls(collector), "calls");
    thread_names_look_up_new(&collector->names);
    /* One of many processes may be killed long before the run ends. */
    if (collector->run->profile.has_processes
            ? elapsed - collector->last_check >= THREAD_CHECK_PERIOD
            : !has_system_calls(collector->plan) && !process_has_ended(trace_process(collector->run->trace), NULL)) {
        collector->last_check = elapsed;
        call_pairing_check_threads(collector->pairing);
    }
    return !collector->is_full;
}

/* No call is charged for the time that the kernel takes to dismantle the process. */
static uint64_t end_time(const struct collector *collector)
{
    bool ends_at_firing = collector->is_full || collector->is_exiting;
    return larger(collector->last_firing, ends_at_firing ? 0 : collector->run->end_time);
}

/* Finishes the profile, with the counts that the probes kept in the place of those from the records. */
static void finish_with_exact_counts(struct collector *collector)
{
    struct script_run *run = collector->run;
    struct aggregate_table table = trace_aggregation(run->trace, "@calls", &run->arena);
    choose_routines(collector);
    uint64_t *counts = ARENA_ARRAY(&run->arena, uint64_t, collector->id_limit);
    for (const struct aggregate_row *row = table.rows; row && row < table.rows + table.row_count; row++)
        if (row->keys[0].integer < collector->id_limit)
            counts[row->keys[0].integer] = row->cells[0].tally->count;
    const struct probes *probes = trace_script_probes(run->trace, 0);
    VECTOR_EACH(probe, probes)
        if (counts[(*probe)->id])
            routine_of(collector, *probe);

    profile_finish(&run->profile);
    for (size_t index = 0; index < run->profile.routines.count; index++)
        run->profile.costs[index].calls = 0;
    for (size_t id = 0; id < collector->id_limit; id++)
        if (counts[id] && collector->probes[id].routine)
            run->profile.costs[collector->probes[id].routine->index].calls += counts[id];
}

static void tell_limit(struct script_run *run, const char *sentence)
{
    warn_user(&run->warner, "%s", sentence);
    run->limits = arena_format(&run->arena, "%sIncomplete: %s\n", run->limits ?: "", sentence);
}

static void tell_gaps(const struct collector *collector)
{
    const struct call_run *plan = collector->plan;
    const struct warner *warner = &collector->run->warner;
    uint64_t too_deep = call_pairing_accounts(collector->pairing)->too_deep;
    struct arena *arena = &collector->run->arena;
    if (collector->is_full)
        tell_limit(collector->run,
                   arena_format(arena,
                                "stopped at %" PRIu64 " calls; keep fewer with --from, --only, --depth or --min-time, "
                                "or raise --max-calls",
                                plan->most_calls));
    if (!plan->depth && too_deep)
        tell_limit(collector->run, arena_format(arena, "left out %" PRIu64 " calls that were nested more than %d deep",
                                                too_deep, CALL_ACCOUNTS_DEEPEST));
    if (collector->run->losses)
        warn_user(warner, "records were lost, so %s; follow less with --only, or raise bufsize",
                  plan->most_calls ? "calls are missing" : "the counts are exact but the times are not");
    const char *to = plan->to ?: plan->from;
    const struct probes incomplete = trace_incomplete_probes(collector->run->trace, &collector->run->arena);
    if (to && is_among(collector->run, to, &incomplete))
        warn_user(warner,
                  "a site of %s was left out, so following may have gone on past it; choose another function, "
                  "or give -x engine=kernel",
                  to);
    if (!count_calls(collector) && collector->has_begun)
        warn_user(warner, "%s ran, but no call in it is of those that --only, --hide and --min-time keep", plan->from);
    else if (!count_calls(collector))
        warn_user(warner, "no calls were seen%s%s", plan->from ? " from " : "", plan->from ?: "");
}

/* A buffer must last while the thread that empties it waits for a CPU, or for a probe that was preempted. */
static void size_buffers(struct options *options)
{
    if (options->is_bufsize_chosen)
        return;
    options->bufsize = KERNEL_BUFFER_SIZE;
    options->process_bufsize = PROCESS_BUFFER_SIZE;
}

struct error *calls_run(struct script_run *run, const struct call_run *plan)
{
    struct collector collector = {run, plan, .jumps = ARENA_NEW(&run->arena, struct jumps), .names = {&run->log}};
    const char *script = calls_script(plan, &run->targets, &run->arena);
    VECTOR_EACH(each, &run->overrides)
        if (string_equals(each->name, "inlined")) /* the last pragma holds */
            script = arena_format(&run->arena, "%s\n#pragma D option inlined=%s\n", script, each->value);
    TRY(script_run_open(run, "flow.d", script));
    if (!plan->awaits)
        TRY(error_advise(check_plan(run, plan), "for a library that is loaded later, give -Z"));
    if (wants_system_calls(plan) && !kernel_engine_is_allowed())
        warn_user(&run->warner, "left out the system calls, which only root can see");
    script_run_tell_of_workers(run);
    size_buffers(&run->request.options);
    run->request.times_calls = true;
    run->profile.has_calls = true;
    run->profile.has_processes = targets_are_many(&run->targets);
    collector.pairing = call_pairing_create(&(struct call_pairing_setup){
        .profile = &run->profile,
        .log = plan->most_calls ? &run->log : NULL,
        .has_spans = plan->from != NULL,
        .filter = {smaller(plan->depth ?: CALL_ACCOUNTS_DEEPEST, CALL_ACCOUNTS_DEEPEST), plan->shortest},
    });
    collector.places = (struct thread_places){&run->profile, collector.pairing};
    VECTOR_EACH(probe, trace_script_probes(run->trace, 0))
        keep_function(&collector, *probe, (*probe)->module, (*probe)->function_address);
    struct error *error =
        script_run_execute(run, &(struct trace_observer){on_firing, on_progress, &collector, .gap = on_gap,
                                                         .late_probe = keep_function, .spools = true});
    if (!error) {
        call_pairing_finish(collector.pairing, end_time(&collector));
        if (plan->most_calls)
            profile_finish(&run->profile);
        else
            finish_with_exact_counts(&collector);
        thread_names_apply(&collector.names);
        function_sources_find(&collector.sources, &run->profile.routines, routine_if_called, &collector, &run->warner);
        tell_gaps(&collector);
    }
    call_pairing_destroy(collector.pairing);
    arena_free(&collector.places.arena);
    arena_free(&collector.names.arena);
    function_sources_free(&collector.sources);
    free(collector.probes);
    return error;
}
