#include "tools/flow/calls.h"

#include "engine/engine.h"
#include "engine/kernel/engine.h"
#include "tools/flow/call_pairing.h"
#include "tools/function_patterns.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct collector {
    struct script_run *run;
    const struct call_run *plan;
    const struct routine **routines; /* by probe id */
    size_t id_limit, probes_seen;
    struct call_pairing *pairing;
    bool is_full, has_begun;
};

static bool wants_system_calls(const struct call_run *plan)
{
    VECTOR_EACH(pattern, &plan->hide)
        if (string_equals(*pattern, SYSTEM_CALL_MODULE))
            return false;
    return true;
}

const char *calls_script(const struct call_run *plan, struct arena *arena)
{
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
        "MAY_MISS", plan->only.count || plan->awaits ? "yes" : "no",
        NULL,
    };
    /* clang-format on */
    SCOPED(text_free) struct text script = {0};
    if (plan->from)
        script_run_add_script(&script, "flow-from.d", values);
    script_run_add_script(&script, "flow.d", values);
    bool has_system_calls = wants_system_calls(plan) && kernel_engine_is_allowed();
    if (has_system_calls)
        script_run_add_script(&script, "flow-syscalls.d", values);
    if (to)
        script_run_add_script(&script, plan->from ? "flow-to.d" : "flow-until.d", values);
    if (!plan->most_calls)
        script_run_add_script(&script, "profile-calls.d", values);
    if (!plan->most_calls && has_system_calls)
        script_run_add_script(&script, "profile-syscalls.d", values);
    return arena_string(arena, text_string(&script));
}

/* Fails if a pattern names nothing. */
static struct error *check_patterns(struct script_run *run, const char *flag, const struct strings *patterns)
{
    VECTOR_EACH(pattern, patterns)
        if (!string_equals(*pattern, SYSTEM_CALL_MODULE) &&
            !pattern_mark(*pattern, trace_process(run->trace), trace_script_probes(run->trace, 0), NULL))
            return error_new("%s %s names no module or function that is followed in %s", flag, *pattern, run->subject);
    return NULL;
}

static bool is_among(struct script_run *run, const char *function, const struct probes *probes)
{
    const char *pattern = strchr(function, '`') ? function : arena_format(&run->arena, "*`%s", function);
    return pattern_mark(pattern, trace_process(run->trace), probes, NULL);
}

/* Under --only, the compiler lets a description match nothing. */
static struct error *check_function(struct script_run *run, const char *flag, const char *function)
{
    if (function && !is_among(run, function, trace_script_probes(run->trace, 0)))
        return error_new("%s %s names no function in %s", flag, function, run->subject);
    return NULL;
}

static struct error *check_plan(struct script_run *run, const struct call_run *plan)
{
    TRY(check_patterns(run, "--only", &plan->only));
    if (plan->only.count) {
        TRY(check_function(run, "--from", plan->from));
        TRY(check_function(run, "--to", plan->to));
    }
    return check_patterns(run, "--hide", &plan->hide);
}

/* If a return could not be probed, the call would be charged with the time and the calls that follow it. */
static void hide_without_return(const struct trace *trace, const struct probes *probes, bool *is_hidden)
{
    SCOPED(arena_free) struct arena arena = {0};
    const struct probes incomplete = trace_incomplete_probes(trace, &arena);
    VECTOR_EACH(lacking, &incomplete)
        VECTOR_EACH(probe, probes)
            is_hidden[(*probe)->id] |= (*lacking)->flow == PROBE_FLOW_RETURN &&
                                       string_equals((*probe)->name.function, (*lacking)->name.function) &&
                                       string_equals((*probe)->name.module, (*lacking)->name.module);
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
    collector->routines = memory_resize(collector->routines, collector->id_limit, sizeof(void *));
    memset(collector->routines + known, 0, (collector->id_limit - known) * sizeof(void *));

    SCOPED(memory_release) bool *is_hidden = memory_allocate(collector->id_limit, sizeof *is_hidden);
    VECTOR_EACH(pattern, &collector->plan->hide)
        pattern_mark(*pattern, trace_process(run->trace), &probes, is_hidden);
    hide_without_return(run->trace, &probes, is_hidden);
    /* Few of the functions are ever called, so a routine is made when it first is. Until then this stands for it. */
    static const struct routine wanted = {0};
    VECTOR_EACH(probe, &probes)
        collector->routines[(*probe)->id] = is_hidden[(*probe)->id] ? NULL : &wanted;
}

static const struct routine *routine_of(struct collector *collector, const struct probe *probe)
{
    const struct routine **routine = &collector->routines[probe->id];
    bool is_system_call = probe->flow == PROBE_FLOW_SYSCALL;
    if (*routine && !(*routine)->name)
        *routine =
            routines_intern(&collector->run->profile.routines, is_system_call ? ROUTINE_SYSTEM_CALL : ROUTINE_USER,
                            is_system_call ? SYSTEM_CALL_MODULE : probe->name.module, probe->name.function);
    return *routine;
}

static struct error *on_firing(void *context, const struct firing *firing)
{
    struct collector *collector = context;
    const struct probe *probe = firing->probe;
    struct call_pairing *pairing = collector->pairing;
    if (collector->is_full)
        return NULL;
    choose_routines(collector);
    collector->run->end_time = larger(collector->run->end_time, firing->timestamp);
    bool has_value = firing->action_count && firing->actions[0].action->kind == ACTION_TRACE;
    int64_t value = has_value ? (int64_t)firing->actions[0].values[0].integer : 0;
    if (has_value && probe->flow == PROBE_FLOW_CALL) {
        collector->has_begun = true;
        call_pairing_begin(pairing, firing->thread);
    } else if (has_value && probe->flow == PROBE_FLOW_RETURN) {
        if (value == 0)
            call_pairing_end(pairing, firing->thread, firing->timestamp);
    } else if (probe->flow == PROBE_FLOW_CALL || probe->flow == PROBE_FLOW_SYSCALL) {
        call_pairing_enter(pairing, firing, routine_of(collector, probe));
        if (probe->flow == PROBE_FLOW_SYSCALL && string_equals(probe->name.function, "exit"))
            call_pairing_end(pairing, firing->thread, firing->timestamp);
    } else {
        call_pairing_leave(pairing, firing, value);
    }
    if (collector->plan->most_calls && call_pairing_calls(pairing) >= collector->plan->most_calls) {
        collector->is_full = true;
        call_pairing_finish(pairing, firing->timestamp);
    }
    return NULL;
}

static bool on_progress(void *context, uint64_t elapsed)
{
    struct collector *collector = context;
    script_run_progress(collector->run, elapsed, "following", call_pairing_calls(collector->pairing), "calls");
    return !collector->is_full;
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
        if (counts[id] && collector->routines[id])
            run->profile.costs[collector->routines[id]->index].calls += counts[id];
}

static void tell_gaps(const struct collector *collector)
{
    const struct call_run *plan = collector->plan;
    const struct warner *warner = &collector->run->warner;
    if (collector->is_full)
        warn_user(warner,
                  "stopped at %" PRIu64 " calls; keep fewer with --from, --only, --depth or --min-time, "
                  "or raise --max-calls",
                  plan->most_calls);
    if (!plan->depth && call_pairing_too_deep(collector->pairing))
        warn_user(warner, "left out %" PRIu64 " calls that were nested more than %d deep",
                  call_pairing_too_deep(collector->pairing), CALL_PAIRING_DEEPEST);
    if (collector->run->losses)
        warn_user(warner, "records were lost, so %s; follow less with --only",
                  plan->most_calls ? "calls are missing" : "the counts are exact but the times are not");
    const char *to = plan->to ?: plan->from;
    const struct probes incomplete = trace_incomplete_probes(collector->run->trace, &collector->run->arena);
    if (to && is_among(collector->run, to, &incomplete))
        warn_user(warner,
                  "a site of %s was left out, so following may have gone on past it; choose another function, "
                  "or give -x engine=kernel",
                  to);
    if (!call_pairing_calls(collector->pairing) && collector->has_begun)
        warn_user(warner, "%s ran, but no call in it is of those that --only, --hide and --min-time keep", plan->from);
    else if (!call_pairing_calls(collector->pairing))
        warn_user(warner, "no calls were seen%s%s", plan->from ? " from " : "", plan->from ?: "");
}

struct error *calls_run(struct script_run *run, const struct call_run *plan)
{
    struct collector collector = {run, plan};
    TRY(script_run_open(run, "flow.d", calls_script(plan, &run->arena)));
    if (!plan->awaits)
        TRY(error_advise(check_plan(run, plan), "for a library that is loaded later, give -Z"));
    if (wants_system_calls(plan) && !kernel_engine_is_allowed())
        warn_user(&run->warner, "left out the system calls, which only root can see");
    run->profile.has_calls = true;
    collector.pairing = call_pairing_create(&(struct call_pairing_setup){
        .profile = &run->profile,
        .log = plan->most_calls ? &run->log : NULL,
        .has_spans = plan->from != NULL,
        .depth = smaller(plan->depth ?: CALL_PAIRING_DEEPEST, CALL_PAIRING_DEEPEST),
        .shortest = plan->shortest,
    });
    struct error *error = script_run_execute(run, &(struct trace_observer){on_firing, on_progress, &collector});
    if (!error) {
        call_pairing_finish(collector.pairing, run->end_time);
        if (plan->most_calls)
            profile_finish(&run->profile);
        else
            finish_with_exact_counts(&collector);
        tell_gaps(&collector);
    }
    call_pairing_destroy(collector.pairing);
    free(collector.routines);
    return error;
}
