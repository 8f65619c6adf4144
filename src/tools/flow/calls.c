#include "tools/flow/calls.h"

#include "engine/engine.h"
#include "tools/flow/call_pairing.h"
#include "tools/function_patterns.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct gathering {
    struct script_run *script_run;
    const struct call_run *plan;
    const struct routine **routines; /* by probe id */
    size_t id_limit, probes_seen;
    struct call_pairing *call_pairing;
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
static struct error *check_patterns(struct script_run *script_run, const char *flag, const struct strings *patterns)
{
    VECTOR_EACH(pattern, patterns)
        if (!string_equals(*pattern, SYSTEM_CALL_MODULE) &&
            !pattern_mark(*pattern, trace_process(script_run->trace), trace_script_probes(script_run->trace, 0), NULL))
            return error_new("%s %s names no module or function that is followed in %s", flag, *pattern,
                             script_run->subject);
    return NULL;
}

static bool is_among(struct script_run *script_run, const char *function, const struct probes *probes)
{
    const char *pattern = strchr(function, '`') ? function : arena_format(&script_run->arena, "*`%s", function);
    return pattern_mark(pattern, trace_process(script_run->trace), probes, NULL);
}

/* Under --only, the compiler lets a description match nothing. */
static struct error *check_function(struct script_run *script_run, const char *flag, const char *function)
{
    if (function && !is_among(script_run, function, trace_script_probes(script_run->trace, 0)))
        return error_new("%s %s names no function in %s", flag, function, script_run->subject);
    return NULL;
}

static struct error *check_plan(struct script_run *script_run, const struct call_run *plan)
{
    TRY(check_patterns(script_run, "--only", &plan->only));
    if (plan->only.count) {
        TRY(check_function(script_run, "--from", plan->from));
        TRY(check_function(script_run, "--to", plan->to));
    }
    return check_patterns(script_run, "--hide", &plan->hide);
}

/* A call that may end unseen would take the time of what follows it, and the calls too. */
static void hide_unending(const struct trace *trace, const struct probes *probes, bool *is_hidden)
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
static void choose_routines(struct gathering *gathering)
{
    struct script_run *script_run = gathering->script_run;
    const struct probes *all = trace_script_probes(script_run->trace, 0);
    if (gathering->probes_seen == all->count)
        return;
    const struct probes probes = {all->items + gathering->probes_seen, all->count - gathering->probes_seen};
    gathering->probes_seen = all->count;
    size_t known = gathering->id_limit;
    VECTOR_EACH(probe, &probes)
        gathering->id_limit = larger(gathering->id_limit, (*probe)->id + 1);
    gathering->routines = memory_resize(gathering->routines, gathering->id_limit, sizeof(void *));
    memset(gathering->routines + known, 0, (gathering->id_limit - known) * sizeof(void *));

    SCOPED(memory_release) bool *is_hidden = memory_allocate(gathering->id_limit, sizeof *is_hidden);
    VECTOR_EACH(pattern, &gathering->plan->hide)
        pattern_mark(*pattern, trace_process(script_run->trace), &probes, is_hidden);
    hide_unending(script_run->trace, &probes, is_hidden);
    /* Few of the functions are ever called, so a routine is made when it first is. Until then this stands for it. */
    static const struct routine wanted = {0};
    VECTOR_EACH(probe, &probes)
        gathering->routines[(*probe)->id] = is_hidden[(*probe)->id] ? NULL : &wanted;
}

static const struct routine *routine_of(struct gathering *gathering, const struct probe *probe)
{
    const struct routine **routine = &gathering->routines[probe->id];
    bool is_system_call = probe->flow == PROBE_FLOW_SYSCALL;
    if (*routine && !(*routine)->name)
        *routine = routines_intern(&gathering->script_run->profile.routines,
                                   is_system_call ? ROUTINE_SYSTEM_CALL : ROUTINE_USER,
                                   is_system_call ? SYSTEM_CALL_MODULE : probe->name.module, probe->name.function);
    return *routine;
}

static struct error *on_firing(void *context, const struct firing *firing)
{
    struct gathering *gathering = context;
    const struct probe *probe = firing->probe;
    struct call_pairing *call_pairing = gathering->call_pairing;
    if (gathering->is_full)
        return NULL;
    choose_routines(gathering);
    gathering->script_run->end_time = larger(gathering->script_run->end_time, firing->timestamp);
    bool has_value = firing->action_count && firing->actions[0].action->kind == ACTION_TRACE;
    int64_t value = has_value ? (int64_t)firing->actions[0].values[0].integer : 0;
    if (has_value && probe->flow == PROBE_FLOW_CALL) {
        gathering->has_begun = true;
        call_pairing_begin(call_pairing, firing->thread);
    } else if (has_value && probe->flow == PROBE_FLOW_RETURN) {
        if (value == 0)
            call_pairing_end(call_pairing, firing->thread, firing->timestamp);
    } else if (probe->flow == PROBE_FLOW_CALL || probe->flow == PROBE_FLOW_SYSCALL) {
        call_pairing_enter(call_pairing, firing, routine_of(gathering, probe));
        if (probe->flow == PROBE_FLOW_SYSCALL && string_equals(probe->name.function, "exit"))
            call_pairing_end(call_pairing, firing->thread, firing->timestamp);
    } else {
        call_pairing_leave(call_pairing, firing, value);
    }
    if (gathering->plan->most_calls && call_pairing_calls(call_pairing) >= gathering->plan->most_calls) {
        gathering->is_full = true;
        call_pairing_finish(call_pairing, firing->timestamp);
    }
    return NULL;
}

static bool on_progress(void *context, uint64_t elapsed)
{
    struct gathering *gathering = context;
    script_run_progress(gathering->script_run, elapsed, "following", call_pairing_calls(gathering->call_pairing),
                        "calls");
    return !gathering->is_full;
}

/* Finishes the profile, with the counts that the probes kept in the place of those from the records. */
static void finish_with_exact_counts(struct gathering *gathering)
{
    struct script_run *script_run = gathering->script_run;
    struct aggregate_table table = trace_aggregation(script_run->trace, "@calls", &script_run->arena);
    choose_routines(gathering);
    uint64_t *counts = ARENA_ARRAY(&script_run->arena, uint64_t, gathering->id_limit);
    for (const struct aggregate_row *row = table.rows; row && row < table.rows + table.row_count; row++)
        if (row->keys[0].integer < gathering->id_limit)
            counts[row->keys[0].integer] = row->cells[0].tally->count;
    const struct probes *probes = trace_script_probes(script_run->trace, 0);
    VECTOR_EACH(probe, probes)
        if (counts[(*probe)->id])
            routine_of(gathering, *probe);

    profile_finish(&script_run->profile);
    for (size_t index = 0; index < script_run->profile.routines.count; index++)
        script_run->profile.costs[index].calls = 0;
    for (size_t id = 0; id < gathering->id_limit; id++)
        if (counts[id] && gathering->routines[id])
            script_run->profile.costs[gathering->routines[id]->index].calls += counts[id];
}

static void tell_gaps(const struct gathering *gathering)
{
    const struct call_run *plan = gathering->plan;
    const struct warner *warner = &gathering->script_run->warner;
    if (gathering->is_full)
        warn_user(warner,
                  "stopped at %" PRIu64 " calls; keep fewer with --from, --only, --depth or --min-time, "
                  "or raise --max-calls",
                  plan->most_calls);
    if (!plan->depth && call_pairing_too_deep(gathering->call_pairing))
        warn_user(warner, "left out %" PRIu64 " calls that were nested more than %d deep",
                  call_pairing_too_deep(gathering->call_pairing), CALL_PAIRING_DEEPEST);
    if (gathering->script_run->losses)
        warn_user(warner, "records were lost, so %s; follow less with --only",
                  plan->most_calls ? "calls are missing" : "the counts are exact but the times are not");
    const char *to = plan->to ?: plan->from;
    const struct probes incomplete =
        trace_incomplete_probes(gathering->script_run->trace, &gathering->script_run->arena);
    if (to && is_among(gathering->script_run, to, &incomplete))
        warn_user(warner,
                  "a site of %s was left out, so following may have gone on past it; choose another function, "
                  "or give -x engine=kernel",
                  to);
    if (!call_pairing_calls(gathering->call_pairing) && gathering->has_begun)
        warn_user(warner, "%s ran, but no call in it is of those that --only, --hide and --min-time keep", plan->from);
    else if (!call_pairing_calls(gathering->call_pairing))
        warn_user(warner, "no calls were seen%s%s", plan->from ? " from " : "", plan->from ?: "");
}

struct error *calls_run(struct script_run *script_run, const struct call_run *plan)
{
    struct gathering gathering = {script_run, plan};
    TRY(script_run_open(script_run, "flow.d", calls_script(plan, &script_run->arena)));
    if (!plan->awaits)
        TRY(error_advise(check_plan(script_run, plan), "for a library that is loaded later, give -Z"));
    if (wants_system_calls(plan) && !kernel_engine_is_allowed())
        warn_user(&script_run->warner, "left out the system calls, which only root can see");
    script_run->profile.has_calls = true;
    gathering.call_pairing = call_pairing_create(&(struct call_pairing_setup){
        .profile = &script_run->profile,
        .log = plan->most_calls ? &script_run->log : NULL,
        .has_spans = plan->from != NULL,
        .depth = smaller(plan->depth ?: CALL_PAIRING_DEEPEST, CALL_PAIRING_DEEPEST),
        .shortest = plan->shortest,
    });
    struct error *error = script_run_run(script_run, &(struct trace_observer){on_firing, on_progress, &gathering});
    if (!error) {
        call_pairing_finish(gathering.call_pairing, script_run->end_time);
        if (plan->most_calls)
            profile_finish(&script_run->profile);
        else
            finish_with_exact_counts(&gathering);
        tell_gaps(&gathering);
    }
    call_pairing_destroy(gathering.call_pairing);
    free(gathering.routines);
    return error;
}
