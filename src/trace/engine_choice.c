/* Which engine serves each probe. Probes in processes go to the process engine wherever it can serve them. BEGIN, END
 * and tick follow them there when no other probe needs the kernel, so that such a script needs no privileges. */
#include "trace/state.h"

#include "base/target_fs.h"
#include "target/process/processes.h"
#include "target/space.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>

/* Where more than one site in this many cannot be patched, uprobes serve better. */
enum { SITES_PER_REFUSAL = 100 };

struct division {
    struct enabled_probes kernel, process;
    bool shares_globals;
    uint64_t call_mark;
};

static bool is_tick(const struct enabled_probe *enabled)
{
    const struct sample_site *site = &enabled->probe->sites.items[0].sample;
    return enabled_kind(enabled) == SITE_SAMPLE && site->type == PERF_TYPE_SOFTWARE &&
           site->config == PERF_COUNT_SW_CPU_CLOCK && !site->every_cpu;
}

static bool can_run_in_tracer(const struct enabled_probe *enabled)
{
    return enabled_kind(enabled) <= SITE_ERROR || is_tick(enabled);
}

/* Why the process engine cannot run the probe's clauses, or NULL. `is_cleared` remembers those that it can. */
static struct error *find_obstacle(const struct compilation *compilation, const struct enabled_probe *enabled,
                                   bool *is_cleared)
{
    VECTOR_EACH(index, &enabled->clauses) {
        const char *lacking = is_cleared[*index] ? NULL : process_engine_lacks(&compilation->clauses[*index]);
        is_cleared[*index] = !lacking;
        if (lacking) {
            struct position position = place_position(compilation->program->clauses.items[*index]->place);
            return error_new("the clause at %s:%u needs %s, which only the kernel engine has", position.file,
                             position.line, lacking);
        }
    }
    return NULL;
}

/* Marks the variables that the probes' clauses use, and returns their needs. */
static unsigned mark_variables(const struct compilation *compilation, const struct enabled_probes *probes,
                               bool *is_used)
{
    unsigned needs = 0;
    VECTOR_EACH(enabled, probes) {
        VECTOR_EACH(index, &(*enabled)->clauses) {
            needs |= compilation->clauses[*index].needs;
            VECTOR_EACH(variable, &compilation->clauses[*index].variables)
                is_used[*variable] = true;
        }
    }
    return needs;
}

static struct error *check_sharing(struct trace *trace, struct division *division)
{
    const struct variables *variables = &trace->program->variables;
    bool *in_kernel = ARENA_ARRAY(&trace->arena, bool, variables->count);
    bool *in_process = ARENA_ARRAY(&trace->arena, bool, variables->count);
    unsigned needs = mark_variables(&trace->compilation, &division->kernel, in_kernel);
    if (needs & mark_variables(&trace->compilation, &division->process, in_process) & NEED_SPECULATION)
        return error_new("speculations are shared with a probe in the kernel");
    VECTOR_EACH(variable, variables) {
        if (!in_kernel[(*variable)->index] || !in_process[(*variable)->index])
            continue;
        if (variable_is_dynamic(*variable))
            return error_new("%s is shared with a probe in the kernel", (*variable)->name);
        division->shares_globals |= (*variable)->scope == SCOPE_GLOBAL;
    }
    return NULL;
}

/* Fails, with the reason, where the process engine cannot have its part. */
static struct error *divide(struct trace *trace, struct division *division)
{
    const struct plan *plan = &trace->plan;
    struct error *tracer_obstacle = NULL;
    bool has_instructions = false;
    bool *is_cleared = ARENA_ARRAY(&trace->arena, bool, trace->program->clauses.count);
    VECTOR_EACH(enabled, &plan->probes) {
        const struct probe_name *name = &(*enabled)->probe->name;
        has_instructions |= enabled_is_in_process(*enabled);
        if (enabled_is_in_process(*enabled) || tracer_obstacle)
            continue;
        tracer_obstacle = can_run_in_tracer(*enabled)
                              ? find_obstacle(&trace->compilation, *enabled, is_cleared)
                              : error_new("%s:::%s fires in the kernel", name->provider, name->name);
    }
    bool uses_kernel = tracer_obstacle;
    if (!has_instructions)
        TRY(tracer_obstacle);
    error_free(has_instructions ? tracer_obstacle : NULL);
    if (trace->request->options.cpu >= 0)
        return error_new("the cpu option is set");

    VECTOR_EACH(enabled, &plan->probes) {
        bool is_in_kernel = uses_kernel && !enabled_is_in_process(*enabled);
        if (is_in_kernel)
            VECTOR_PUSH(&trace->arena, &division->kernel, *enabled);
        if (is_in_kernel && enabled_kind(*enabled) != SITE_ERROR)
            continue;
        TRY(find_obstacle(&trace->compilation, *enabled, is_cleared));
        VECTOR_PUSH(&trace->arena, &division->process, *enabled);
    }
    if (uses_kernel)
        arc4random_buf(&division->call_mark, sizeof division->call_mark);
    return check_sharing(trace, division);
}

static struct engine_setup setup_for(struct trace *trace, struct enabled_probes probes, uint64_t call_mark)
{
    return (struct engine_setup){
        .plan = &trace->plan,
        .probes = probes,
        .processes = trace->host.processes,
        .kernel = trace->host.kernel,
        .offsets = host_offsets(&trace->host),
        .warner = trace->request->warner,
        .call_mark = call_mark,
    };
}

static bool has_instruction_probes(const struct enabled_probes *probes)
{
    VECTOR_EACH(enabled, probes)
        if (enabled_is_in_process(*enabled))
            return true;
    return false;
}

/* A uprobe in the middle of one of our jumps would wreck the process. */
static struct error *add_kernel_engine(struct trace *trace, struct enabled_probes probes, uint64_t call_mark)
{
    struct process *process = NULL;
    for (size_t index = 0; has_instruction_probes(&probes) && (process = processes_at(trace->host.processes, index));
         index++) {
        int lock = -1;
        TRY(process_engine_vacate(process, &lock));
        VECTOR_PUSH(&trace->arena, &trace->locks, lock);
    }
    struct engine_setup setup = setup_for(trace, (struct enabled_probes){0}, call_mark);
    VECTOR_EACH(enabled, &probes)
        if (enabled_kind(*enabled) != SITE_AWAITED)
            VECTOR_PUSH(&trace->arena, &setup.probes, *enabled);
    struct engine *engine = NULL;
    TRY(kernel_engine_create(&setup, &engine));
    VECTOR_PUSH(&trace->arena, &trace->engines, engine);
    return NULL;
}

/* Whether a record can choose what the tracer runs, writes or dumps. Any record can be forged in memory that a process
 * shares, whichever clause its action is in. */
static bool obeys_records(const struct program *program)
{
    VECTOR_EACH(action, &program->actions) {
        enum action_kind kind = (*action)->kind;
        if ((kind == ACTION_SYSTEM || kind == ACTION_FREOPEN || kind == ACTION_DUMP) && (*action)->fields.count)
            return true;
    }
    return false;
}

static bool are_all_roots(const struct processes *processes)
{
    struct process *process = NULL;
    for (size_t index = 0; (process = processes_at(processes, index)); index++) {
        const struct target_fs *target_fs = space_target_fs(process_space(process));
        if (target_fs->user != 0 || target_fs->root_kind != ROOT_OURS)
            return false;
    }
    return true;
}

/* Fails where a process could gain a privileged tracer's rights through the memory that they would share. To map the
 * globals of both engines, it is handed a descriptor of all the kernel engine's memory, which steers reads of the
 * kernel. */
static struct error *check_lending(const struct trace *trace, const struct division *division)
{
    const char *danger = NULL;
    if (obeys_records(trace->program))
        danger = "forge the arguments of system(), freopen() or dump()";
    else if (division->shares_globals && (trace->request->options.follow || !are_all_roots(trace->host.processes)))
        danger = "reach the probes in the kernel through the global variables that they share";
    return danger ? error_new("a process could %s; if you trust it, give -x engine=process", danger) : NULL;
}

/* What a tracer that may use either engine does, unless it is told which. */
struct freedom {
    bool is_wary;    /* it lends no process its rights */
    bool has_choice; /* it takes the kernel engine wherever that serves better */
};

/* A clause with few sites was written for those very ones, however many the rest of the script has. */
static struct error *check_coverage(struct trace *trace, const struct coverage *coverage)
{
    if (SITES_PER_REFUSAL * coverage->refused.count > coverage->sites)
        return error_new("%zu of %zu sites cannot be patched", coverage->refused.count, coverage->sites);
    size_t *sites = ARENA_ARRAY(&trace->arena, size_t, trace->program->clauses.count);
    VECTOR_EACH(enabled, &trace->plan.probes)
        VECTOR_EACH(clause, &(*enabled)->clauses)
            sites[*clause] += (*enabled)->probe->sites.count;
    VECTOR_EACH(enabled, &coverage->refused) {
        const struct probe_name *name = &(*enabled)->probe->name;
        VECTOR_EACH(clause, &(*enabled)->clauses)
            if (sites[*clause] < SITES_PER_REFUSAL)
                return error_new("%s:%s:%s cannot be patched", name->module, name->function, name->name);
    }
    return NULL;
}

/* Touches no process. */
static struct error *preflight(struct trace *trace, struct freedom freedom, struct division *division,
                               struct engine **out)
{
    if (freedom.has_choice && !has_instruction_probes(&trace->plan.probes))
        return error_new("no probe is in a process");
    if (freedom.has_choice && trace->program->needs & NEED_SIGNALS)
        return error_new("a signal that is raised from the kernel finds the thread at the probed place itself");
    TRY(divide(trace, division));
    if (freedom.is_wary)
        TRY(check_lending(trace, division));
    struct engine_setup setup = setup_for(trace, division->process, division->call_mark);
    setup.has_alternative = freedom.has_choice;
    setup.is_forced = trace->request->options.engine == ENGINE_PROCESS;
    struct coverage coverage;
    TRY(process_engine_preflight(&setup, out, &coverage));
    struct error *error = freedom.has_choice ? check_coverage(trace, &coverage) : NULL;
    if (error)
        (*out)->operations->destroy(*out);
    return error;
}

static void explain(const struct trace *trace, const char *engines, const char *reason)
{
    if (trace->request->explains_engines)
        warn_user(&trace->request->warner, "using %s: %s", engines, reason);
}

/* After an error there is no engine, and the processes are as they were. */
static struct error *attach(struct trace *trace, const struct division *division, struct engine *engine)
{
    struct error *error =
        division->kernel.count ? add_kernel_engine(trace, division->kernel, division->call_mark) : NULL;
    VECTOR_PUSH(&trace->arena, &trace->engines, engine);
    if (!error)
        error = process_engine_attach(engine, division->kernel.count ? trace_first_engine(trace) : NULL,
                                      division->shares_globals);
    if (error)
        trace_destroy_engines(trace);
    else
        trace->process_engine = engine;
    return error;
}

/* The probes were matched in a process that has since ended, or has other code. */
static bool has_lost_target(const struct error *error)
{
    return error->number == ESRCH || error->number == EAGAIN || error->number == EFAULT;
}

void trace_destroy_engines(struct trace *trace)
{
    while (trace->engines.count) {
        struct engine *engine = trace->engines.items[--trace->engines.count];
        engine->operations->destroy(engine);
    }
}

struct error *trace_create_engines(struct trace *trace)
{
    enum engine_choice choice = trace->request->options.engine;
    bool follows = trace->request->options.follow && has_instruction_probes(&trace->plan.probes);
    bool is_wary = choice == ENGINE_AUTOMATIC && kernel_engine_is_allowed();
    const struct freedom freedom = {is_wary, is_wary && !follows};
    struct division division = {0};
    struct engine *engine = NULL;
    struct error *obstacle = choice == ENGINE_KERNEL ? error_new("the engine option says so")
                                                     : preflight(trace, freedom, &division, &engine);
    if (!obstacle) {
        obstacle = attach(trace, &division, engine);
        if (obstacle && (!freedom.has_choice || has_lost_target(obstacle)))
            return obstacle;
    }
    if (obstacle && choice == ENGINE_PROCESS)
        return error_prefix(obstacle, "the process engine cannot run this");
    if (obstacle && follows)
        return error_prefix(obstacle, "only the process engine can follow children, and it cannot run this");
    if (obstacle) {
        struct error *error = add_kernel_engine(trace, trace->plan.probes, 0);
        if (!error || error->number != EBUSY)
            explain(trace, "the kernel engine", obstacle->message);
        if (error && choice == ENGINE_AUTOMATIC && !freedom.has_choice)
            error = error_advise(error, "the process engine needs no root, but %s", obstacle->message);
        error_free(obstacle);
        return error;
    }

    if (division.kernel.count)
        explain(trace, "both engines", "the probes in processes share no dynamic variable with the rest");
    else
        explain(trace, "the process engine", "no probe needs the kernel");
    return NULL;
}

struct engine *trace_first_engine(const struct trace *trace)
{
    return trace->engines.items[0];
}
