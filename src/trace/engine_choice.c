#include "trace/engine_choice.h"

#include "base/target_fs.h"
#include "engine/kernel/engine.h"
#include "engine/process/engine.h"
#include "engine/site_rows.h"
#include "image/elf/elf_image.h"
#include "image/elf/imports.h"
#include "target/process/processes.h"
#include "target/space.h"
#include "trace/process_variables.h"
#include "trace/sharing_check.h"

#include <errno.h>
#include <stdlib.h>

/* With its inlined copies, about one site in 75 of glibc 2.41 takes no jump. */
enum { SITES_PER_REFUSAL = 50, SITES_PER_REFUSAL_WHEN_TIMED = 20 };
enum { MANY_SITES = 100 };
enum { MOST_PATCHED = 64 };
enum { LONGEST_SHARED_KEY = 5120 }; /* the verifier goes through each word of one */

/* How free the tracer is to take the kernel engine. */
enum freedom {
    FREEDOM_NONE,       /* it was told which engine to use, or may not use the kernel's */
    FREEDOM_PRIVILEGED, /* it may, but uprobes would slow other processes, or cannot reach some code or value */
    FREEDOM_FULL,
};

struct choice {
    struct trace *trace;
    enum freedom freedom;
    struct engine_split split;
    const struct late_matcher *matcher;
    const bool *is_by_process; /* see struct engine_setup */
    uint64_t call_mark;
    struct engine *process_engine; /* once its preflight has passed */
    struct site_coverage coverage;
};

/* Each test gives NULL if its rule does not apply, and otherwise any words for the %s in the rule's reason. */
static const char *when(bool applies)
{
    return applies ? "" : NULL;
}

static const char *is_told_kernel(const struct choice *choice)
{
    return when(choice->trace->request->options.engine == ENGINE_KERNEL);
}

static const char *has_no_process_probe(const struct choice *choice)
{
    return when(!choice->split.has_process_probes);
}

static const char *raises_signals(const struct choice *choice)
{
    return when(choice->trace->program->needs & NEED_SIGNALS);
}

static const char *is_all_in_kernel(const struct choice *choice)
{
    return choice->split.has_process_probes ? NULL : choice->split.kernel_need;
}

static const char *is_for_one_cpu(const struct choice *choice)
{
    return when(choice->trace->request->options.cpu >= 0);
}

static const char *has_unserved_clause(const struct choice *choice)
{
    return choice->split.unserved_need;
}

static bool has_many(const struct choice *choice)
{
    VECTOR_EACH(set, &choice->split.sets)
        if (!process_set_is_single(*set))
            return true;
    return false;
}

static const char *shares_with_many(const struct choice *choice)
{
    return has_many(choice) && sharing_is_on(&choice->split.sharing) ? choice->split.shared_name : NULL;
}

static const char *has_selected_set(const struct choice *choice)
{
    VECTOR_EACH(set, &choice->split.sets)
        if (!(*set)->root)
            return when(true);
    return NULL;
}

/* Each process takes about 10 ms to patch. Uprobes on many sites would cost it more than that saves. */
static const char *has_few_sites_in_crowd(const struct choice *choice)
{
    size_t members = 0;
    size_t sites = 0;
    VECTOR_EACH(set, &choice->split.sets)
        members += (*set)->first_count;
    VECTOR_EACH(enabled, &choice->split.process)
        sites += (*enabled)->probe->sites.count;
    return members > MOST_PATCHED && sites < MANY_SITES ? arena_format(&choice->trace->arena, "%zu", members) : NULL;
}

/* A program of root's that has one of these functions from a library. */
static const char *find_importer(const struct choice *choice, const char *const *functions)
{
    VECTOR_EACH(set, &choice->split.sets)
        VECTOR_EACH(file, &(*set)->files)
            for (const char *const *function = functions; *function; function++)
                if (!process_set_is_single(*set) && file->process && file->module->is_program && file->module->image &&
                    file->module->target_fs->user == 0 && imports_include(file->module->image, *function))
                    return file->module->name;
    return NULL;
}

static const char *may_change_user(const struct choice *choice)
{
    return choice->is_by_process ? NULL
                                 : find_importer(choice, (const char *[]){"setuid", "setreuid", "setresuid", NULL});
}

static const char *may_enter_namespace(const struct choice *choice)
{
    return find_importer(choice, (const char *[]){"unshare", "setns", NULL});
}

static const char *shares_long_key(const struct choice *choice)
{
    const struct trace *trace = choice->trace;
    const struct storage *storage = &trace->compilation.storage;
    VECTOR_EACH(variable, &trace->program->variables)
        if (choice->split.sharing.variables[(*variable)->index] &&
            storage->tables.items[storage->variables[(*variable)->index].table].key_size > LONGEST_SHARED_KEY)
            return (*variable)->name;
    return NULL;
}

static const char *shares_dangerously(const struct choice *choice)
{
    struct trace *trace = choice->trace;
    const struct sharing *sharing = &choice->split.sharing;
    return sharing_is_on(sharing) && !sharing->is_trusted
               ? sharing_find_danger(&trace->plan, &choice->split, &trace->arena)
               : NULL;
}

/* Any record can be forged in memory that a process shares, whichever clause its action is in. */
static const char *obeys_records(const struct choice *choice)
{
    VECTOR_EACH(action, &choice->trace->program->actions) {
        enum action_kind kind = (*action)->kind;
        if ((kind == ACTION_SYSTEM || kind == ACTION_FREOPEN || kind == ACTION_DUMP) && (*action)->fields.count)
            return when(true);
    }
    return NULL;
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

/* To map the globals of both engines, a process is handed a descriptor of all the kernel engine's memory. */
static const char *shares_globals_with_stranger(const struct choice *choice)
{
    const struct trace *trace = choice->trace;
    return when(choice->split.shares_globals && (has_many(choice) || !are_all_roots(trace->host.processes)));
}

static const char *leaves_many_sites_out(const struct choice *choice)
{
    const struct site_coverage *coverage = &choice->coverage;
    size_t most = choice->trace->request->times_calls ? SITES_PER_REFUSAL_WHEN_TIMED : SITES_PER_REFUSAL;
    return most * coverage->refused.count > coverage->sites
               ? arena_format(&choice->trace->arena, "%zu of %zu sites", coverage->refused.count, coverage->sites)
               : NULL;
}

/* A clause with few sites was written for those very ones, however many the rest of the script has. */
static const char *leaves_chosen_site_out(const struct choice *choice)
{
    struct trace *trace = choice->trace;
    size_t *sites = ARENA_ARRAY(&trace->arena, size_t, trace->program->clauses.count);
    VECTOR_EACH(enabled, &trace->plan.probes)
        VECTOR_EACH(clause, &(*enabled)->clauses)
            sites[*clause] += (*enabled)->probe->sites.count;
    VECTOR_EACH(enabled, &choice->coverage.refused) {
        const struct probe_name *name = &(*enabled)->probe->name;
        VECTOR_EACH(clause, &(*enabled)->clauses)
            if (sites[*clause] < MANY_SITES)
                return arena_format(&trace->arena, "%s:%s:%s", name->module, name->function, name->name);
    }
    return NULL;
}

#define IF_TRUSTED "; if you trust it, give -x engine=process"

/* The reasons against the process engine. The first that applies decides. Between the two stages comes that engine's
 * preflight, which has reasons of its own for each process. */
static const struct rule {
    enum stage { BY_SCRIPT, BY_SITES } stage;
    enum freedom least_freedom;
    const char *(*test)(const struct choice *choice);
    const char *reason;
} rules[] = {
    {BY_SCRIPT, FREEDOM_NONE, is_told_kernel, "the engine option says so"},
    {BY_SCRIPT, FREEDOM_FULL, has_no_process_probe, "no probe is in a process"},
    {BY_SCRIPT, FREEDOM_FULL, raises_signals,
     "a signal that is raised from the kernel finds the thread at the probed place itself"},
    {BY_SCRIPT, FREEDOM_NONE, is_all_in_kernel, "%s"},
    {BY_SCRIPT, FREEDOM_NONE, is_for_one_cpu, "the cpu option is set"},
    {BY_SCRIPT, FREEDOM_NONE, has_unserved_clause, "%s"},
    {BY_SCRIPT, FREEDOM_NONE, shares_with_many, "%s is shared with a probe in the kernel, by many processes"},
    {BY_SCRIPT, FREEDOM_NONE, shares_long_key,
     "%s is shared with a probe in the kernel, and its keys are too long for that"},
    {BY_SCRIPT, FREEDOM_NONE, shares_dangerously, "%s" IF_TRUSTED},
    {BY_SCRIPT, FREEDOM_PRIVILEGED, obeys_records,
     "a process could forge the arguments of system(), freopen() or dump()" IF_TRUSTED},
    {BY_SCRIPT, FREEDOM_PRIVILEGED, shares_globals_with_stranger,
     "a process could reach the probes in the kernel through the global variables that they share" IF_TRUSTED},
    {BY_SCRIPT, FREEDOM_FULL, has_selected_set, "only uprobes are in a process from its start, whoever starts it"},
    {BY_SCRIPT, FREEDOM_PRIVILEGED, may_change_user,
     "%s may start processes of another user, which would share the script's global variables"},
    {BY_SCRIPT, FREEDOM_FULL, may_enter_namespace, "%s may start processes in a container"},
    {BY_SCRIPT, FREEDOM_FULL, has_few_sites_in_crowd,
     "patching would stop each of %s processes; for cheaper probes at that price, give -x engine=process"},
    {BY_SITES, FREEDOM_FULL, leaves_many_sites_out, "%s cannot be patched"},
    {BY_SITES, FREEDOM_FULL, leaves_chosen_site_out, "%s cannot be patched"},
};

static struct error *apply_rules(const struct choice *choice, enum stage stage)
{
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        const char *words = rule->stage == stage && choice->freedom >= rule->least_freedom ? rule->test(choice) : NULL;
        if (words)
            return error_new(rule->reason, words);
    }
    return NULL;
}

static bool pairs_calls_of_go(const struct trace *trace)
{
    const struct module *last = NULL;
    if (!trace->request->times_calls && !trace->request->options.flowindent)
        return false;
    VECTOR_EACH(enabled, &trace->plan.probes) {
        const struct module *module = (*enabled)->probe->module;
        if (module && module != last && elf_image_is_go(module->image))
            return true;
        last = module;
    }
    return false;
}

static struct engine_setup setup_for(const struct choice *choice, struct enabled_probes probes, bool has_both)
{
    struct trace *trace = choice->trace;
    return (struct engine_setup){
        .plan = &trace->plan,
        .probes = probes,
        .sets = &trace->host.sets,
        .matcher = choice->matcher,
        .engines = &trace->engines,
        .kernel = trace->host.kernel,
        .offsets = host_offsets(&trace->host),
        .warner = trace->request->warner,
        .call_mark = has_both ? choice->call_mark : 0,
        .sharing = has_both ? choice->split.sharing : (struct sharing){0},
        .follows_goroutines = pairs_calls_of_go(trace),
        .ends_with_process =
            process_variables_named(trace->program, trace->request->arrays_of_processes, &trace->arena),
    };
}

/* Touches no process. */
static struct error *check_process_engine(struct choice *choice)
{
    TRY(apply_rules(choice, BY_SCRIPT));
    if (choice->split.kernel.count)
        arc4random_buf(&choice->call_mark, sizeof choice->call_mark);
    struct engine_setup setup = setup_for(choice, choice->split.process, choice->split.kernel.count);
    setup.has_alternative = choice->freedom == FREEDOM_FULL;
    setup.may_fall_back = choice->freedom != FREEDOM_NONE;
    setup.is_by_process = choice->is_by_process;
    setup.is_forced = choice->trace->request->options.engine == ENGINE_PROCESS;
    TRY(process_engine_preflight(&setup, &choice->process_engine, &choice->coverage));
    struct error *error = apply_rules(choice, BY_SITES);
    if (error)
        choice->process_engine->operations->destroy(choice->process_engine);
    return error;
}

static struct error *add_kernel_engine(const struct choice *choice, struct enabled_probes probes, bool has_both)
{
    struct trace *trace = choice->trace;
    const struct engine_setup setup = setup_for(choice, probes, has_both);
    struct engine *engine = NULL;
    TRY(kernel_engine_create(&setup, &engine));
    VECTOR_PUSH(&trace->arena, &trace->engines, engine);
    return NULL;
}

/* Also takes the others from the scripts' lists, which say what a run has. */
static struct enabled_probes probes_for_uprobes(struct trace *trace)
{
    struct trace_request *request = trace->request;
    if (!request->is_frequent)
        return trace->plan.probes;
    request->lacks_frequent_probes = true;
    for (struct probes *list = trace->script_probes; list < trace->script_probes + request->scripts.count; list++) {
        size_t count = 0;
        VECTOR_EACH(probe, list)
            if (!request->is_frequent(&(*probe)->name))
                list->items[count++] = *probe;
        list->count = count;
    }
    struct enabled_probes kept = {0};
    VECTOR_EACH(enabled, &trace->plan.probes)
        if (!request->is_frequent(&(*enabled)->probe->name))
            VECTOR_PUSH(&trace->arena, &kept, *enabled);
    return kept;
}

/* A patch that a killed run has left would be in a uprobe's way, and then could not be taken out. */
static struct error *use_kernel_engine(const struct choice *choice)
{
    VECTOR_EACH(set, &choice->split.sets)
        if ((*set)->root)
            TRY(process_engine_vacate(processes_find(choice->trace->host.processes, (*set)->root)));
    return add_kernel_engine(choice, probes_for_uprobes(choice->trace), false);
}

/* After an error there is no engine, and the processes are as they were. */
static struct error *use_process_engine(const struct choice *choice)
{
    struct trace *trace = choice->trace;
    const struct engine_split *split = &choice->split;
    struct error *error = split->kernel.count ? add_kernel_engine(choice, split->kernel, true) : NULL;
    VECTOR_PUSH(&trace->arena, &trace->engines, choice->process_engine);
    if (!error)
        error = process_engine_attach(choice->process_engine, !split->kernel.count,
                                      split->shares_globals ? kernel_engine_memory(trace_first_engine(trace)) : -1,
                                      split->kernel.count ? kernel_engine_shared_map(trace_first_engine(trace)) : -1);
    if (error)
        trace_destroy_engines(trace);
    return error;
}

static void explain(const struct trace *trace, const char *engines, const char *reason)
{
    if (trace->request->explains_engines)
        warn_user(&trace->request->warner, "using %s: %s", engines, reason);
}

/* The probes were matched in a process that has since ended, or has other code. */
static bool has_lost_target(const struct error *error)
{
    return error->number == ESRCH || error->number == EAGAIN || error->number == EFAULT;
}

/* Takes `obstacle`, the reason against the process engine. */
static struct error *fall_back(const struct choice *choice, struct error *obstacle)
{
    const struct options *options = &choice->trace->request->options;
    if (options->engine == ENGINE_PROCESS)
        return error_prefix(obstacle, "the process engine cannot run this");
    const char *vector = site_rows_find_vector(&choice->trace->plan, &choice->trace->plan.probes, true);
    if (vector)
        return error_prefix(
            obstacle, "%s is in a vector register, which only the process engine can read, and that cannot run this",
            vector);
    struct error *error = use_kernel_engine(choice);
    if (!error || error->number != EBUSY)
        explain(choice->trace, "the kernel engine", obstacle->message);
    if (error && options->engine == ENGINE_AUTOMATIC && choice->freedom == FREEDOM_NONE)
        error = error_advise(error, "the process engine needs no root, but %s", obstacle->message);
    error_free(obstacle);
    return error;
}

/* Uprobes for many processes are breakpoints in all who have the file, and most have any library. */
static bool would_slow_others(const struct choice *choice)
{
    if (choice->trace->request->times_calls)
        return has_many(choice);
    VECTOR_EACH(enabled, &choice->trace->plan.probes) {
        const struct site_file *file =
            enabled_kind(*enabled) == SITE_INSTRUCTION ? (*enabled)->probe->sites.items->instruction.file : NULL;
        if (file && !process_set_is_single(file->set) && !process_set_is_all(file->set) && !file->module->is_program)
            return true;
    }
    return false;
}

struct error *trace_create_engines(struct trace *trace, const struct late_matcher *matcher)
{
    const struct options *options = &trace->request->options;
    struct choice choice = {trace, .split = engine_split_of(&trace->plan, &trace->arena), .matcher = matcher};
    trace->engines = (struct engines){ARENA_ARRAY(&trace->arena, struct engine *, MOST_ENGINES), 0, MOST_ENGINES};
    if (options->engine == ENGINE_AUTOMATIC && kernel_engine_is_allowed())
        choice.freedom = would_slow_others(&choice) ||
                                 !kernel_engine_can_reach(&trace->plan.probes, &choice.split.sets) ||
                                 site_rows_find_vector(&trace->plan, &trace->plan.probes, false)
                             ? FREEDOM_PRIVILEGED
                             : FREEDOM_FULL;
    if (choice.split.has_process_probes)
        choice.is_by_process = process_variables_find(&trace->plan, &choice.split, &trace->arena);
    choice.split.sharing.is_trusted = options->engine == ENGINE_PROCESS || are_all_roots(trace->host.processes);
    struct error *obstacle = check_process_engine(&choice);
    if (obstacle)
        return fall_back(&choice, obstacle);
    obstacle = use_process_engine(&choice);
    if (obstacle)
        return choice.freedom != FREEDOM_NONE && !has_lost_target(obstacle) ? fall_back(&choice, obstacle) : obstacle;
    if (sharing_is_on(&choice.split.sharing))
        explain(trace, "both engines",
                arena_format(&trace->arena, "they can safely share %s", choice.split.shared_name));
    else if (choice.split.kernel.count)
        explain(trace, "both engines", "the probes in processes share no dynamic variable with the rest");
    else
        explain(trace, "the process engine", "no probe needs the kernel");
    return NULL;
}

/* Runs that ended meanwhile have left their patches for this one to take away. */
void trace_destroy_engines(struct trace *trace)
{
    bool rests_on_patches = false;
    while (trace->engines.count) {
        struct engine *engine = trace->engines.items[--trace->engines.count];
        rests_on_patches |= engine->rests_on_patches;
        engine->operations->destroy(engine);
    }
    struct process *process = NULL;
    for (size_t index = 0; rests_on_patches && (process = processes_at(trace->host.processes, index)); index++)
        error_free(process_has_ended(process, NULL) ? NULL : process_engine_vacate(process));
}

struct engine *trace_first_engine(const struct trace *trace)
{
    return trace->engines.items[0];
}
