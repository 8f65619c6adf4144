/* Each module is matched in a catalog of its own, which then goes. What stays is one enabled probe for each name, so a
 * run grows with the code that it meets and not with how often it meets it. */
#include "trace/late_probes.h"

#include "engine/site_chains.h"
#include "engine/unpaired_copies.h"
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

/* With no sets, unless the description could also match in a file that comes later. */
static struct scope open_scope(const struct trace *trace, const struct probe_query *query, struct arena *arena)
{
    struct scope scope = {0};
    if (!query->by_id)
        error_free(catalog_find_scope(trace->host.catalog, query->fields[0], arena, &scope));
    bool is_fixed =
        scope.sets.count == 1 && process_set_is_single(scope.sets.items[0]) && string_equals(query->fields[1], "a.out");
    return scope.is_open && !is_fixed ? scope : (struct scope){0};
}

void late_probes_foresee(struct trace *trace)
{
    trace->scopes = ARENA_ARRAY(&trace->arena, struct scope, trace->program->requests.count);
    VECTOR_EACH(request, &trace->program->requests) {
        const char *const *fields = request->query.fields;
        struct scope *scope = &trace->scopes[request - trace->program->requests.items];
        *scope = open_scope(trace, &request->query, &trace->arena);
        VECTOR_EACH(set, &scope->sets)
            plan_await(&trace->plan, (struct probe_name){fields[0], fields[1], fields[2], fields[3]}, *set,
                       request->clause);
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
                  "left out the probes in %s for a clause that uses args[] or the program's variables, whose types are "
                  "fixed when tracing starts; "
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

static bool has_set(const struct scope *scope, const struct process_set *wanted)
{
    VECTOR_EACH(set, &scope->sets)
        if (*set == wanted)
            return true;
    return false;
}

static struct error *search_file(struct late_search *search, struct set_file file)
{
    struct trace *trace = search->late_probes->trace;
    search->catalog = catalog_create(&trace->host.sets, trace->host.kernel, search->late_probes->matcher.warner);
    VECTOR_EACH(request, &trace->program->requests) {
        const char *const *fields = request->query.fields;
        const struct scope *scope = &trace->scopes[request - trace->program->requests.items];
        struct probes probes = {0};
        if (!has_set(scope, file.set))
            continue;
        catalog_set_options(search->catalog, host_match_options(&request->query));
        TRY(catalog_match_in(search->catalog, &(struct probe_name){fields[0], fields[1], fields[2], fields[3]}, scope,
                             file, &search->arena, &probes));
        VECTOR_EACH(probe, &probes)
            if (!trace->request->lacks_frequent_probes || !trace->request->is_frequent(&(*probe)->name))
                note_match(search, request, *probe);
    }
    return NULL;
}

static void end_search(struct late_search *search)
{
    catalog_destroy(search->catalog);
    arena_free(&search->arena);
}

static struct enabled_probe *enable(struct late_search *search, const struct enabled_probe *found)
{
    struct late_probes *late_probes = search->late_probes;
    struct trace *trace = late_probes->trace;
    const struct probe probe = *found->probe;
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
    const struct trace_observer *observer = trace->request->observer;
    if (observer && observer->late_probe && probe.module)
        observer->late_probe(observer->context, ((struct enabled_probe *)*known)->probe, probe.module,
                             probe.function_address);
    return *known;
}

static struct error *find_instructions(struct late_search *search, const struct site_file *file, struct arena *arena,
                                       struct probed_instructions *out)
{
    struct table lasting = {0}; /* what the plan has for each that was found */
    unpaired_copies_drop(&search->found, search->late_probes->trace->program, &search->late_probes->matcher.warner);
    VECTOR_EACH(found, &search->found) {
        struct enabled_probe *enabled = enable(search, *found);
        (*found)->arguments_used = enabled->arguments_used;
        *table_slot(&lasting, &search->arena, found, sizeof(void *)) = enabled;
        struct probe *probe = arena_copy(arena, enabled->probe, sizeof *probe);
        probe->sites = (struct sites){0};
        VECTOR_EACH(site, &(*found)->probe->sites)
            VECTOR_PUSH(arena, &probe->sites, *site);
        (*found)->probe = probe;
        (*found)->offset = enabled->offset;
    }
    TRY(site_chains_add(&search->late_probes->trace->plan, &search->found, arena, out));
    VECTOR_EACH(instruction, out) {
        ((struct instruction_site *)instruction->site)->file = file;
        VECTOR_EACH(found, &instruction->probes)
            *found = table_find(&lasting, found, sizeof(void *));
    }
    return NULL;
}

static void match(void *context, struct set_file file, const struct site_file *site_file, struct arena *arena,
                  struct probed_instructions *out)
{
    SCOPED(end_search) struct late_search search = {context};
    struct error *error = search_file(&search, file) ?: find_instructions(&search, site_file, arena, out);
    if (error) {
        warn_user(&search.late_probes->matcher.warner, "left out the probes in %s: %s", file.module->name,
                  error->message);
        out->count = 0;
    }
    error_free(error);
}

static void settle(void *context, struct process *process)
{
    stack_tables_update(((struct late_probes *)context)->stack_tables, process);
}

struct late_probes *late_probes_create(struct trace *trace, struct stack_tables *stack_tables)
{
    struct late_probes *late_probes = memory_allocate(1, sizeof *late_probes);
    *late_probes = (struct late_probes){trace, stack_tables, {match, settle, late_probes, trace->request->warner}};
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
