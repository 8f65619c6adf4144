/* From a request to compiled code. run.c takes it from there. */
#include "trace/trace.h"

#include "compile/listing.h"
#include "engine/goroutine_owners.h"
#include "lang/builtin.h"
#include "output/report.h"
#include "providers/catalog.h"
#include "target/process/processes.h"
#include "target/process/wrapper.h"
#include "target/space.h"
#include "target/symbols/locations.h"
#include "target/symbols/symbolizer.h"
#include "trace/call_mapping.h"
#include "trace/engine_choice.h"
#include "trace/late_probes.h"
#include "trace/libraries.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool scripts_mention(const struct trace *trace, const char *text)
{
    VECTOR_EACH(script, &trace->request->scripts)
        if (memmem(script->text, script->length, text, strlen(text)))
            return true;
    return false;
}

static bool names_program(struct trace *trace, struct process *process)
{
    VECTOR_EACH(module, space_modules(process_space(process)))
        if ((*module)->is_program &&
            scripts_mention(trace, arena_format(&trace->arena, "$target:%s:", (*module)->name)))
            return true;
    return false;
}

/* Probes in a command such as `env PROGRAM` are meant for the program. Checking a script matches its descriptions, so
 * this comes first, and goes by the text. */
static struct error *pass_wrappers(struct trace *trace, struct process *process, const char *command)
{
    if (!scripts_mention(trace, "$target:") || trace->request->options.follow ||
        scripts_mention(trace, "option follow"))
        return NULL;
    enum wrapper wrapper = WRAPPER_NONE;
    while (!names_program(trace, process) && (wrapper = wrapper_of(process)) == WRAPPER_EXECS)
        TRY(error_prefix(process_pass_wrapper(process), "cannot trace %s", command));
    trace->starts_with_wrapper = wrapper == WRAPPER_FORKS;
    return NULL;
}

static struct error *open_targets(struct trace *trace)
{
    struct process_sets *sets = &trace->host.sets;
    sets->selector = trace->request->selector;
    if (selector_is_given(&sets->selector) && trace->request->targets.count)
        return error_new("give either targets, or a selector such as --name");
    TRY(selector_resolve(&sets->selector, &trace->arena));
    VECTOR_EACH(target, &trace->request->targets) {
        struct process *process = NULL;
        if (target->command && trace->request->holds_at_exec)
            TRY(processes_launch_unloaded(trace->host.processes, target->command, &process));
        else if (target->command)
            TRY(processes_launch(trace->host.processes, target->command, &process));
        else
            TRY(processes_open(trace->host.processes, target->process, &process));
        if (target->command && !trace->targets.count)
            TRY(pass_wrappers(trace, process, target->command[0]));
        VECTOR_PUSH(&trace->arena, &trace->targets, process);
        VECTOR_PUSH(&trace->arena, &sets->targets, process_id(process));
    }
    return NULL;
}

static struct error *gather_libraries(void *context, struct library_files *out)
{
    struct trace *trace = context;
    return libraries_gather(&trace->request->options, &trace->arena, out);
}

/* Probes in the kernel may ask for them, though no description names them. */
static struct error *add_sets_of_targets(struct trace *trace)
{
    struct process_sets *sets = &trace->host.sets;
    struct process_set *set = NULL;
    if (trace->program->needs & NEED_TARGETS)
        VECTOR_EACH(target, &sets->targets)
            TRY(process_sets_rooted(sets, *target, *sets->follows, &set));
    return selector_is_narrow(&sets->selector) ? process_sets_selected(sets, &set) : NULL;
}

static struct error *check_scripts(struct trace *trace)
{
    struct trace_request *request = trace->request;
    trace->input = (struct program_input){
        .scripts = &request->scripts,
        .gather_libraries = gather_libraries,
        .context = trace,
        .program_name = request->program_name,
        .arguments = request->arguments,
        .target = trace->targets.count ? process_id(trace->targets.items[0]) : 0,
        .has_selector = selector_is_given(&request->selector),
        .options = &request->options,
        .environment = host_environment(&trace->host),
    };
    TRY(program_check(&trace->arena, &trace->input, &trace->program, &trace->checker));
    trace->script_probes = ARENA_ARRAY(&trace->arena, struct probes, request->scripts.count);
    VECTOR_EACH(clause, &trace->program->clauses)
        VECTOR_EACH(probe, &(*clause)->probes)
            VECTOR_PUSH(&trace->arena, &trace->script_probes[(*clause)->script], *probe);
    return add_sets_of_targets(trace);
}

struct error *trace_blame_ended_target(const struct trace *trace, struct error *error)
{
    VECTOR_EACH(target, &trace->targets)
        if (error && process_has_ended(*target, NULL))
            return error_prefix(error, "process %d ended before tracing began", process_id(*target));
    return error;
}

struct error *trace_open(struct trace_request *request, struct trace **out)
{
    struct trace *trace = memory_allocate(1, sizeof *trace);
    trace->request = request;
    request->warner.has_told_of_omissions = &request->has_told_of_omissions;
    host_open(&trace->host, &trace->arena, &request->options, request->warner);
    struct error *error = open_targets(trace);
    if (!error)
        error = trace_blame_ended_target(trace, check_scripts(trace));
    if (error && trace->starts_with_wrapper && string_equals(error->tag ?: "", "D_PDESC_ZERO"))
        warn_user(&request->warner,
                  "%s starts its program as a child; trace that itself, or in a script give -Z -x follow",
                  request->targets.items[0].command[0]);
    if (error)
        trace_close(trace);
    else
        *out = trace;
    return error;
}

void trace_close(struct trace *trace)
{
    if (!trace)
        return;
    trace_destroy_engines(trace);
    report_destroy(trace->report);
    compilation_free(&trace->compilation);
    host_close(&trace->host);
    arena_free(&trace->arena);
    free(trace);
}

static int compare_ids(const void *first, const void *second)
{
    uint32_t mine = (*(const struct probe *const *)first)->id;
    uint32_t theirs = (*(const struct probe *const *)second)->id;
    return (mine > theirs) - (mine < theirs);
}

struct error *trace_list_probes(struct trace *trace, bool in_detail, struct probes *out)
{
    struct probes all = {0};
    if (trace->request->scripts.count == 0)
        TRY(catalog_match(trace->host.catalog, &(struct probe_name){"*", "", "", ""}, &trace->arena, &all));
    for (size_t script = 0; script < trace->request->scripts.count; script++)
        VECTOR_EACH(probe, &trace->script_probes[script])
            VECTOR_PUSH(&trace->arena, &all, *probe);
    if (!all.count && !trace->request->options.zdefs && trace_awaits_probes(trace))
        return error_new("no process has a probe that matches");
    if (all.items)
        qsort(all.items, all.count, sizeof(void *), compare_ids);
    VECTOR_EACH(probe, &all)
        if (probe == all.items || probe[-1] != *probe)
            VECTOR_PUSH(&trace->arena, out, in_detail ? host_describe_probe(&trace->host, *probe) : *probe);
    return NULL;
}

bool trace_awaits_probes(const struct trace *trace)
{
    VECTOR_EACH(request, &trace->program->requests)
        if (!request->is_matched)
            return true;
    return false;
}

bool trace_has_many_processes(const struct trace *trace)
{
    return selector_is_given(&trace->request->selector) || trace->request->options.follow;
}

const struct probes *trace_script_probes(const struct trace *trace, size_t script)
{
    return &trace->script_probes[script];
}

/* Only the arguments that some clause reads are worked out. */
static struct error *add_prologue(struct trace *trace, struct enabled_probe *enabled)
{
    const struct probe *probe = enabled->probe;
    const struct tracepoint_site *site = &probe->sites.items[0].tracepoint;
    struct prologue_text text = {
        .probe_name = arena_format(&trace->arena, "%s:::%s", probe->name.provider, probe->name.name),
        .guard = site->guard,
        .thread = site->thread,
        .thread_guard = site->thread && selector_is_narrow(&trace->host.sets.selector) ? "istarget" : NULL,
    };
    bool is_needed = text.guard || text.thread;
    for (size_t index = 0; index < smaller(probe->argument_count, PROBE_ARGUMENT_LIMIT); index++) {
        text.arguments[index] = enabled->arguments_used >> index & 1 ? probe->arguments[index].value : NULL;
        is_needed |= text.arguments[index] != NULL;
    }
    if (!is_needed)
        return NULL;
    struct prologue prologue;
    struct compiled_clause *compiled = ARENA_NEW(&trace->arena, struct compiled_clause);
    TRY(program_add_prologue(trace->checker, &text, &prologue));
    enabled->prologue = compiled;
    return compile_prologue(&trace->compilation, &prologue, compiled);
}

static void tell_of_tail_calls(const struct trace *trace)
{
    VECTOR_EACH(enabled, &trace->plan.probes) {
        const struct probe *probe = (*enabled)->probe;
        if (probe->flow != PROBE_FLOW_RETURN || !((*enabled)->arguments_used & 1 << 1))
            continue;
        VECTOR_EACH(site, &probe->sites) {
            if (site->kind != SITE_INSTRUCTION || !site->instruction.is_tail_call)
                continue;
            warn_user(&trace->request->warner,
                      "arg1 is not the result where a function leaves by a tail call, as %s`%s can; its probe named "
                      "result has that",
                      probe->name.module, probe->name.function);
            return;
        }
    }
}

static bool has_probes(void *context, const struct set_file *file)
{
    const struct trace *trace = context;
    VECTOR_EACH(enabled, &trace->plan.probes)
        if (enabled_kind(*enabled) == SITE_INSTRUCTION &&
            (*enabled)->probe->sites.items->instruction.file->module == file->module)
            return true;
    return false;
}

struct error *trace_compile(struct trace *trace, struct text *listing)
{
    TRY(compile_program(trace->program, &trace->arena, &trace->compilation));
    plan_create(&trace->compilation, &trace->request->warner, &trace->plan);
    const char *mapped_calls = call_mapping_decide(&trace->plan);
    if (mapped_calls)
        warn_user(&trace->request->warner, "%s", mapped_calls);
    VECTOR_EACH(enabled, &trace->plan.probes)
        if (enabled_kind(*enabled) == SITE_TRACEPOINT)
            TRY(add_prologue(trace, *enabled));
    process_sets_trim(&trace->host.sets, has_probes, trace);
    late_probes_foresee(trace);
    goroutine_owners_plan(&trace->plan, &trace->host.sets);
    TRY(goroutine_owners_watch_ends(&trace->plan, &trace->host.sets, trace->host.catalog));
    tell_of_tail_calls(trace);
    if (listing)
        compilation_list(&trace->compilation, listing);
    return NULL;
}

struct process *trace_process(const struct trace *trace)
{
    return trace->targets.count ? trace->targets.items[0] : NULL;
}

void trace_list_modules(const struct trace *trace, struct arena *arena, struct modules *out)
{
    struct table seen = {0};
    struct process *process = NULL;
    for (size_t index = 0; (process = processes_at(trace->host.processes, index)); index++) {
        VECTOR_EACH(module, space_modules(process_space(process))) {
            const uint64_t key[] = {(uintptr_t)(*module)->image, (*module)->inode};
            void **slot = table_slot(&seen, arena, key, sizeof key);
            if (!*slot)
                VECTOR_PUSH(arena, out, *module);
            *slot = process;
        }
    }
}

struct namer trace_namer(const struct trace *trace)
{
    return report_namer(trace->report);
}

const struct module *trace_pin_frame(const struct trace *trace, uint64_t word, uint64_t *address)
{
    return locations_pin(trace->host.symbolizer->locations, word, address);
}

const struct program *trace_program(const struct trace *trace)
{
    return trace->program;
}

static struct aggregation **find_aggregation(const struct trace *trace, const char *name)
{
    VECTOR_EACH(aggregation, &trace->program->aggregations)
        if (string_equals((*aggregation)->name, name))
            return aggregation;
    return NULL;
}

struct aggregate_table trace_aggregation(const struct trace *trace, const char *name, struct arena *arena)
{
    struct aggregations alone = {.items = find_aggregation(trace, name), .count = 1};
    if (!alone.items)
        return (struct aggregate_table){0};
    struct aggregate_table table =
        aggregates_join(report_aggregates(trace->report), &alone, &trace->request->options, arena);
    table.row_count -= table.overflow != NULL;
    return table;
}

void trace_empty_aggregation(struct trace *trace, const char *name)
{
    struct aggregation **aggregation = find_aggregation(trace, name);
    if (aggregation)
        aggregates_truncate(report_aggregates(trace->report), *aggregation, 0);
}

struct probes trace_incomplete_probes(const struct trace *trace, struct arena *arena)
{
    struct probes probes = {0};
    VECTOR_EACH(enabled, &trace->plan.probes)
        if ((*enabled)->is_incomplete)
            VECTOR_PUSH(arena, &probes, (*enabled)->probe);
    return probes;
}

uint64_t trace_losses(const struct trace *trace)
{
    return trace->losses;
}

void trace_tell_imprecision(const struct trace *trace)
{
    const struct imprecision *found = &trace->imprecision;
    if (found->count)
        warn_user(&trace->request->warner, "%" PRIu64 " of %" PRIu64 " samples (%.0f%%) were in %s", found->count,
                  found->all, 100.0 * (double)found->count / (double)found->all, found->reason);
}
