/* Each module is matched in a catalog of its own, which then goes. What stays is one enabled probe for each name, so a
 * run grows with the code that it meets and not with how often it meets it. */
#include "trace/late_probes.h"

#include "providers/catalog.h"
#include "target/process/processes.h"
#include "target/space.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct late_probes {
    struct trace *trace;
    struct stack_tables *stack_tables;
    struct late_matcher matcher;
    struct table enabled; /* by name and clauses */
    struct table told;    /* warnings, without their numbers */
    struct arena arena;
};

/* The process that the description names, if it could also match in a module that the process has yet to load. */
static struct process *open_process(const struct trace *trace, const struct probe_query *query, size_t *stem)
{
    pid_t id = -1;
    *stem = query->by_id ? 0 : split_provider_name(trace->host.processes, query->fields[0], &id);
    bool is_fixed = *stem && !trace->request->options.follow && string_equals(query->fields[1], "a.out");
    return *stem && id >= 0 && !is_fixed ? processes_find(trace->host.processes, id) : NULL;
}

void late_probes_foresee(struct trace *trace)
{
    VECTOR_EACH(request, &trace->program->requests) {
        const char *const *fields = request->query.fields;
        const struct process *process = open_process(trace, &request->query, &(size_t){0});
        if (process)
            plan_await(&trace->plan, (struct probe_name){fields[0], fields[1], fields[2], fields[3]},
                       process_id(process), request->clause);
    }
}

/* Every child that runs the same program would give the same warnings. */
static void warn_once(void *context, const char *message)
{
    struct late_probes *late_probes = context;
    SCOPED(text_free) struct text key = {0};
    for (const char *character = message; *character; character++)
        text_append(&key, character, !isdigit((unsigned char)*character));
    if (!table_get(&late_probes->told, text_string(&key)))
        warn_user(&late_probes->trace->request->warner, "%s", message);
    table_put(&late_probes->told, &late_probes->arena, text_string(&key), late_probes);
}

struct late_search {
    struct late_probes *late_probes;
    struct catalog *catalog;
    struct arena arena;
    struct table by_probe;
    struct enabled_probes found;
};

/* args[] has the types of the probes that the clause was checked against. */
static bool suits(const struct probe_request *request, const struct probe *probe)
{
    if (request->clause && request->is_typed)
        VECTOR_EACH(known, &request->clause->probes)
            if (string_equals((*known)->name.module, probe->name.module) &&
                string_equals((*known)->name.function, probe->name.function) &&
                string_equals((*known)->name.name, probe->name.name))
                return true;
    return !request->is_typed;
}

static void note_match(struct late_search *search, const struct probe_request *request, const struct probe *probe)
{
    if (!suits(request, probe)) {
        warn_user(&search->late_probes->matcher.warner,
                  "left out the probes in %s for a clause that uses args[], whose types are fixed when tracing starts; "
                  "use arg0 and its kin",
                  probe->name.module);
        return;
    }
    struct enabled_probe **found =
        (struct enabled_probe **)table_slot(&search->by_probe, &search->arena, &probe, sizeof(void *));
    if (!*found) {
        *found = ARENA_NEW(&search->arena, struct enabled_probe);
        (*found)->probe = probe;
        VECTOR_PUSH(&search->arena, &search->found, *found);
    }
    VECTOR_PUSH(&search->arena, &(*found)->clauses, request->clause->index);
}

static struct error *search_module(struct late_search *search, struct process *process, pid_t origin,
                                   const struct module *module)
{
    const struct trace *trace = search->late_probes->trace;
    search->catalog = catalog_create(trace->host.processes, trace->host.kernel, search->late_probes->matcher.warner);
    catalog_confine(search->catalog, module);
    VECTOR_EACH(request, &trace->program->requests) {
        const char *const *fields = request->query.fields;
        size_t stem = 0;
        const struct process *named = open_process(trace, &request->query, &stem);
        if (!named || process_id(named) != origin)
            continue;
        const char *provider = arena_format(&search->arena, "%.*s%d", (int)stem, fields[0], process_id(process));
        struct probes probes = {0};
        catalog_include_unnamed(search->catalog, request->query.with_unnamed);
        TRY(catalog_match(search->catalog, &(struct probe_name){provider, fields[1], fields[2], fields[3]},
                          &search->arena, &probes));
        VECTOR_EACH(probe, &probes)
            note_match(search, request, *probe);
    }
    return NULL;
}

static void end_search(struct late_search *search)
{
    catalog_destroy(search->catalog);
    arena_free(&search->arena);
}

/* Its provider is named after the process that the script named, as that of a probe which a child inherits is. */
static struct enabled_probe *enable(struct late_search *search, const struct enabled_probe *found, pid_t origin)
{
    struct late_probes *late_probes = search->late_probes;
    struct trace *trace = late_probes->trace;
    struct probe probe = *found->probe;
    size_t stem = split_provider_name(trace->host.processes, probe.name.provider, &(pid_t){0});
    probe.name.provider = arena_format(&search->arena, "%.*s%d", (int)stem, probe.name.provider, origin);
    SCOPED(text_free) struct text key = {0};
    text_format(&key, "%s\n%s\n%s\n%s\n%s\n", probe.name.provider, probe.name.module, probe.name.function,
                probe.name.name, probe.instruction ?: "");
    text_append(&key, found->clauses.items, found->clauses.count * sizeof *found->clauses.items);
    void **known = table_slot(&late_probes->enabled, &late_probes->arena, key.bytes, key.length);
    if (!*known) {
        const struct probe *kept = catalog_keep_name(trace->host.catalog, &probe);
        *known = plan_enable(&trace->plan, kept, found->clauses.items, found->clauses.count);
        VECTOR_PUSH(&trace->arena,
                    &trace->script_probes[trace->program->clauses.items[found->clauses.items[0]]->script], kept);
    }
    return *known;
}

static struct error *find_instructions(struct late_search *search, pid_t origin, struct arena *arena,
                                       struct probed_instructions *out)
{
    struct table lasting = {0}; /* what the plan has for each that was found */
    VECTOR_EACH(found, &search->found) {
        struct enabled_probe *enabled = enable(search, *found, origin);
        *table_slot(&lasting, &search->arena, found, sizeof(void *)) = enabled;
        struct probe *probe = arena_copy(arena, enabled->probe, sizeof *probe);
        probe->sites = (struct sites){0};
        VECTOR_EACH(site, &(*found)->probe->sites)
            VECTOR_PUSH(arena, &probe->sites, *site);
        (*found)->probe = probe;
        (*found)->offset = enabled->offset;
    }
    TRY(plan_instructions(&search->late_probes->trace->plan, &search->found, arena, out));
    const struct site_file *file = out->count ? arena_copy(arena, out->items->site->file, sizeof *file) : NULL;
    VECTOR_EACH(instruction, out) {
        ((struct instruction_site *)instruction->site)->file = file;
        VECTOR_EACH(found, &instruction->probes)
            *found = table_find(&lasting, found, sizeof(void *));
    }
    return NULL;
}

static void match(void *context, struct process *process, pid_t origin, const struct module *module,
                  struct arena *arena, struct probed_instructions *out)
{
    SCOPED(end_search) struct late_search search = {context};
    struct error *error = search_module(&search, process, origin, module);
    if (!error)
        error = find_instructions(&search, origin, arena, out);
    if (error) {
        warn_user(&search.late_probes->matcher.warner, "left out the probes in %s: %s", module->name, error->message);
        out->count = 0;
    }
    error_free(error);
}

static void settle(void *context, struct process *process)
{
    stack_tables_update(((struct late_probes *)context)->stack_tables, process);
}

static size_t count(void *context, struct process *process, const struct module *module)
{
    SCOPED(end_search) struct late_search search = {context};
    error_free(search_module(&search, process, process_id(process), module));
    return search.found.count;
}

struct late_probes *late_probes_create(struct trace *trace, struct stack_tables *stack_tables)
{
    struct late_probes *late_probes = memory_allocate(1, sizeof *late_probes);
    *late_probes =
        (struct late_probes){trace, stack_tables, {match, count, settle, late_probes, trace->request->warner}};
    late_probes->matcher.warner.warn = warn_once;
    late_probes->matcher.warner.context = late_probes;
    return late_probes;
}

void late_probes_destroy(struct late_probes *late_probes)
{
    if (!late_probes)
        return;
    arena_free(&late_probes->arena);
    free(late_probes);
}

const struct late_matcher *late_probes_matcher(const struct late_probes *late_probes)
{
    return &late_probes->matcher;
}
