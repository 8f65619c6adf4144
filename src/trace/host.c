#include "trace/host.h"

#include "image/kernel/kernel_image.h"
#include "providers/catalog.h"
#include "providers/kernel/syscall_parameters.h"
#include "target/process/processes.h"
#include "target/symbols/symbolizer.h"
#include "types/source_values.h"

#include <errno.h>
#include <unistd.h>

void host_open(struct host *host, struct arena *arena, const struct options *options, struct warner warner)
{
    *host = (struct host){
        .arena = arena, .processes = processes_create(), .kernel = kernel_image_create(), .warner = warner};
    host->sets = (struct process_sets){host->processes, .follows = &options->follow};
    host->catalog = catalog_create(&host->sets, host->kernel, warner);
    host->symbolizer = symbolizer_create(host->processes, warner);
    host->dwarf_types = (struct dwarf_types){.arena = arena, .warner = &host->warner};
    host->types = (struct btf_types){.arena = arena, .kernel = host->kernel};
}

void host_close(struct host *host)
{
    symbolizer_destroy(host->symbolizer);
    catalog_destroy(host->catalog);
    process_sets_free(&host->sets);
    processes_destroy(host->processes);
    kernel_image_destroy(host->kernel);
}

struct match_options host_match_options(const struct probe_query *query)
{
    static const enum copies_wanted copies[] = {
        [INLINED_ALL] = COPIES_OF_ALL, [INLINED_CALLED] = COPIES_OF_CALLED, [INLINED_NONE] = COPIES_OF_NONE};
    return (struct match_options){query->with_unnamed, copies[query->inlined]};
}

static struct error *match_probes(void *context, const struct probe_query *query, struct arena *arena,
                                  struct probe_answer *out)
{
    struct host *host = context;
    if (query->by_id) {
        const struct probe *probe = NULL;
        TRY(catalog_find(host->catalog, query->id, &probe));
        if (probe)
            VECTOR_PUSH(arena, &out->probes, probe);
        return NULL;
    }
    const struct probe_name pattern = {query->fields[0], query->fields[1], query->fields[2], query->fields[3]};
    struct probes probes = {0};
    catalog_set_options(host->catalog, host_match_options(query));
    TRY(catalog_match(host->catalog, &pattern, arena, &probes));
    if (probes.count == 0 && query->may_wait)
        TRY(catalog_anticipate(host->catalog, &pattern, arena, &probes));
    out->probes = (struct probe_handles){probes.items, probes.count, probes.capacity};
    struct scope scope = {0};
    if (probes.count == 0)
        TRY(catalog_find_scope(host->catalog, pattern.provider, arena, &scope));
    out->may_come = scope.is_open && !scope.has_id;
    if (probes.count == 0 && !query->may_wait && !out->may_come) {
        struct mismatch mismatch = catalog_explain(host->catalog, &pattern);
        out->field_at_fault = mismatch.field;
        out->advice = mismatch.advice;
    }
    return NULL;
}

static bool describe_argument(void *context, const struct probe *probe, size_t index, struct argument_types *out)
{
    if (probe->module)
        return source_argument_describe(&((struct host *)context)->dwarf_types, probe, index, out);
    if (index >= probe->argument_count)
        return false;
    *out = (struct argument_types){probe->arguments[index].type, probe->arguments[index].translated, .slot = index};
    if (probe->flow == PROBE_FLOW_SYSCALL) {
        const struct syscall_parameters parameters = syscall_parameters_of(probe->name.function);
        out->common = out->native;
        out->native = index < parameters.count ? parameters.items[index]->type : out->native;
    }
    return true;
}

static bool describe_local(void *context, const struct probe *probe, const char *name, struct argument_types *out)
{
    return probe->module && source_local_describe(&((struct host *)context)->dwarf_types, probe, name, out);
}

static struct program_global find_global(void *context, const struct probe_handles *probes, const char *module,
                                         const char *name)
{
    struct host *host = context;
    return source_global_find(&host->dwarf_types, host->processes, probes, module, name);
}

const struct probe *host_describe_probe(struct host *host, const struct probe *probe)
{
    bool is_call = probe->flow == PROBE_FLOW_SYSCALL;
    if (!probe->module && !is_call)
        return probe;
    struct probe *copy = arena_copy(host->arena, probe, sizeof *probe);
    size_t most = is_call ? syscall_parameters_of(probe->name.function).count : PROBE_ARGUMENT_LIMIT;
    copy->argument_count = 0;
    struct probe_argument *arguments = ARENA_ARRAY(host->arena, struct probe_argument, PROBE_ARGUMENT_LIMIT);
    struct argument_types types = {0};
    while (copy->argument_count < most && describe_argument(host, probe, copy->argument_count, &types))
        arguments[copy->argument_count++].type = types.native;
    copy->arguments = arguments;
    return copy;
}

static struct error *find_type(void *context, const char *module, enum type_kind kind, const char *name,
                               const struct type **out)
{
    return btf_types_find(&((struct host *)context)->types, module, kind, name, out);
}

static struct error *find_symbol(void *context, const char *module, const char *name, uint64_t *address,
                                 const struct type **type)
{
    struct host *host = context;
    struct error *error = kernel_image_find_symbol(host->kernel, module, name, address);
    if (!error)
        *type = btf_types_of_symbol(&host->types, module, name);
    if (!error || error->number != ENOENT)
        return error;
    error_free(error);
    return NULL;
}

static bool has_module(void *context, const char *name)
{
    const struct host *host = context;
    return string_equals(name, "vmlinux") || access(arena_format(host->arena, "/sys/module/%s", name), F_OK) == 0;
}

static void announce_file(void *context, const char *path)
{
    struct host *host = context;
    if (field_is_literal(path) && !host->sets.targets.count)
        process_sets_name_file(&host->sets, path);
}

struct environment host_environment(struct host *host)
{
    return (struct environment){host,       match_probes, describe_argument, find_type,      find_symbol,
                                has_module, host->warner, announce_file,     describe_local, find_global};
}

static struct error *find_offset(void *context, const char *structure, const char *name, uint64_t *offset)
{
    struct host *host = context;
    return error_prefix(btf_types_offset(&host->types, structure, name, offset), "the script cannot run here");
}

struct kernel_offsets host_offsets(struct host *host)
{
    return (struct kernel_offsets){find_offset, host};
}
