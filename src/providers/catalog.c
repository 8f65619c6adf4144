#include "providers/catalog.h"
#include "target/space.h"

#include "base/spelling.h"
#include "base/text.h"
#include "providers/provider.h"

#include <stdlib.h>

extern const struct provider dtrace_provider, syscall_provider, profile_provider, cpc_provider, sched_provider,
    proc_provider, io_provider, tcp_provider, lockstat_provider, ip_provider, udp_provider, sysinfo_provider,
    vminfo_provider, fsinfo_provider, sdt_provider, fbt_provider, usdt_provider, pid_provider, allocator_provider,
    plockstat_provider, runtime_provider;

/* In the order of their ids, which is the order of a listing. */
static const struct provider *const providers[] = {
    &dtrace_provider,    /* BEGIN, END and ERROR */
    &syscall_provider,   /* system calls */
    &profile_provider,   /* timers */
    &cpc_provider,       /* counters */
    &sched_provider,     /* the scheduler */
    &proc_provider,      /* processes, threads and signals */
    &io_provider,        /* block devices */
    &tcp_provider,       /* connections */
    &lockstat_provider,  /* contention on the kernel's locks */
    &ip_provider,        /* packets */
    &udp_provider,       /* datagrams */
    &sysinfo_provider,   /* what the system counts */
    &vminfo_provider,    /* faults and paging */
    &fsinfo_provider,    /* operations on files */
    &sdt_provider,       /* every tracepoint */
    &fbt_provider,       /* functions in the kernel */
    &usdt_provider,      /* static probes in a process */
    &pid_provider,       /* functions in a process */
    &allocator_provider, /* calls to the allocators of a process */
    &plockstat_provider, /* the locks of a process */
    &runtime_provider,   /* what happens in a language's runtime */
};

struct catalog {
    struct provider_context contexts[COUNT_OF(providers)];
    struct process_sets *sets;
    struct probes on_demand; /* by id */
    struct table shared;
    struct warner warner;
    struct arena arena;
};

struct catalog *catalog_create(struct process_sets *sets, struct kernel_image *kernel, struct warner warner)
{
    struct catalog *catalog = memory_allocate(1, sizeof *catalog);
    catalog->sets = sets;
    catalog->warner = warner;
    for (size_t index = 0; index < COUNT_OF(providers); index++)
        catalog->contexts[index] = (struct provider_context){.arena = &catalog->arena,
                                                             .kernel = kernel,
                                                             .warner = &catalog->warner,
                                                             .shared = &catalog->shared,
                                                             .on_demand = &catalog->on_demand};
    return catalog;
}

void catalog_destroy(struct catalog *catalog)
{
    if (!catalog)
        return;
    arena_free(&catalog->arena);
    free(catalog);
}

void catalog_set_options(struct catalog *catalog, struct match_options options)
{
    for (size_t index = 0; index < COUNT_OF(providers); index++)
        catalog->contexts[index].options = options;
}

const struct probe *catalog_keep_name(struct catalog *catalog, const struct probe *probe)
{
    struct arena *arena = &catalog->arena;
    const struct probe_name *name = &probe->name;
    struct probe *kept = provider_new_probe(
        catalog->contexts, (struct probe_name){arena_string(arena, name->provider), arena_string(arena, name->module),
                                               arena_string(arena, name->function), arena_string(arena, name->name)});
    kept->flow = probe->flow;
    kept->origin = probe->origin ? arena_string(arena, probe->origin) : NULL;
    kept->instruction = probe->instruction ? arena_string(arena, probe->instruction) : NULL;
    return kept;
}

static bool is_asked(const struct provider *provider, const struct probe_name *pattern)
{
    return !provider->name || field_matches(pattern->provider, provider->name);
}

struct error *catalog_find_scope(const struct catalog *catalog, const char *provider, struct arena *arena,
                                 struct scope *out)
{
    bool is_for_kernel = false;
    for (size_t index = 0; index < COUNT_OF(providers); index++)
        is_for_kernel |= providers[index]->name && field_matches(provider, providers[index]->name);
    return scope_find(catalog->sets, provider, is_for_kernel, arena, out);
}

static struct error *prepare_search(const struct catalog *catalog, struct arena *temporary, struct search *search)
{
    TRY(catalog_find_scope(catalog, search->pattern.provider, temporary, &search->scope));
    VECTOR_EACH(set, &search->scope.sets)
        VECTOR_EACH(file, &(*set)->files)
            VECTOR_PUSH(temporary, &search->files, *file);
    return NULL;
}

static struct error *ask_providers(struct catalog *catalog, struct search *search)
{
    for (size_t index = 0; index < COUNT_OF(providers); index++)
        if (is_asked(providers[index], &search->pattern))
            TRY(providers[index]->match(&catalog->contexts[index], search));
    return NULL;
}

struct error *catalog_match(struct catalog *catalog, const struct probe_name *pattern, struct arena *arena,
                            struct probes *out)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct search search = {*pattern, arena, out};
    /* These are what scripts from Solaris call the kernel. Linux can have a module `unix` of its own. */
    if (string_equals(pattern->module, "genunix") ||
        (string_equals(pattern->module, "unix") &&
         (string_equals(pattern->provider, "sched") || string_ends_with(pattern->provider, "info"))))
        search.pattern.module = "vmlinux";
    TRY(prepare_search(catalog, &temporary, &search));
    return ask_providers(catalog, &search);
}

struct error *catalog_match_in(struct catalog *catalog, const struct probe_name *pattern, const struct scope *scope,
                               struct set_file file, struct arena *arena, struct probes *out)
{
    return ask_providers(catalog, &(struct search){*pattern, arena, out, *scope, {&file, 1}});
}

struct error *catalog_anticipate(struct catalog *catalog, const struct probe_name *pattern, struct arena *arena,
                                 struct probes *out)
{
    struct search search = {*pattern, arena, out};
    for (size_t index = 0; index < COUNT_OF(providers); index++)
        if (providers[index]->anticipate && is_asked(providers[index], pattern))
            TRY(providers[index]->anticipate(&catalog->contexts[index], &search));
    return NULL;
}

struct error *catalog_find(struct catalog *catalog, uint32_t id, const struct probe **out)
{
    *out = NULL;
    if (id >= FIRST_ID_ON_DEMAND) {
        if (id - FIRST_ID_ON_DEMAND < catalog->on_demand.count)
            *out = catalog->on_demand.items[id - FIRST_ID_ON_DEMAND];
        return NULL;
    }

    size_t owner = 0;
    for (size_t index = 0; index < COUNT_OF(providers); index++)
        if (providers[index]->first_id <= id && providers[index]->first_id > providers[owner]->first_id)
            owner = index;
    SCOPED(arena_free) struct arena arena = {0};
    struct probes all = {0};
    TRY(providers[owner]->match(&catalog->contexts[owner], &(struct search){{"", "", "", ""}, &arena, &all}));
    VECTOR_EACH(probe, &all)
        if ((*probe)->id == id)
            *out = *probe;
    return NULL;
}

/* Keeps the probes that match in one field. If there are none, gives the nearest miss instead. */
static const char *narrow_down(struct probes *probes, const struct probe_name *pattern, enum name_field field)
{
    struct spelling spelling = {.written = name_field(pattern, field)};
    size_t kept = 0;
    VECTOR_EACH(probe, probes) {
        const char *text = name_field(&(*probe)->name, field);
        if (field_matches(spelling.written, text))
            probes->items[kept++] = *probe;
        else
            spelling_consider(&spelling, text);
    }
    probes->count = kept;
    return spelling.best;
}

static struct mismatch compare_with_listing(struct catalog *catalog, const struct probe_name *pattern)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct probes probes = {0};
    error_free(catalog_match(catalog, &(struct probe_name){pattern->provider, "", "", ""}, &arena, &probes));
    if (!probes.count) {
        struct spelling spelling = {.written = pattern->provider};
        for (size_t index = 0; index < COUNT_OF(providers); index++)
            if (providers[index]->name)
                spelling_consider(&spelling, providers[index]->name);
        return (struct mismatch){FIELD_PROVIDER, provider_suggest(catalog->contexts, spelling.best)};
    }
    for (enum name_field field = FIELD_MODULE; field <= FIELD_NAME; field++) {
        const char *nearest = narrow_down(&probes, pattern, field);
        if (!probes.count)
            return (struct mismatch){field, provider_suggest(catalog->contexts, nearest)};
    }
    return (struct mismatch){-1, NULL};
}

struct mismatch catalog_explain(struct catalog *catalog, const struct probe_name *pattern)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct mismatch mismatch = {-1, NULL};
    struct search search = {*pattern};
    error_free(prepare_search(catalog, &temporary, &search));
    struct process *first = processes_at(catalog->sets->processes, 0);
    if (!search.scope.sets.count && !search.scope.has_id && first) /* the id may have been forgotten */
        VECTOR_EACH(module, space_modules(process_space(first)))
            VECTOR_PUSH(&temporary, &search.files, (struct set_file){NULL, first, *module});
    for (size_t index = 0; index < COUNT_OF(providers); index++) {
        const struct provider *provider = providers[index];
        if (provider->explain && is_asked(provider, pattern) &&
            provider->explain(&catalog->contexts[index], &search, &mismatch))
            return mismatch;
    }
    return compare_with_listing(catalog, pattern);
}
