/* Calls to the allocators of processes, and their results: allocator123:MODULE:FUNCTION:malloc.
 *
 * Allocators have many names for a few operations, and their functions end in the same code. So a probe is named for
 * the operation, and a module has one probe for the results of all. Each instruction then fires once. */
#include "providers/process/allocator.h"

#include "providers/process/call_ends.h"
#include "providers/process/function_sites.h"
#include "providers/process/module_search.h"
#include "providers/process/omissions.h"
#include "target/symbols/module_debug_info.h"

#include <string.h>

static const char *const role_names[] = {
    [ALLOCATOR_MALLOC] = "malloc",
    [ALLOCATOR_CALLOC] = "calloc",
    [ALLOCATOR_POSIX_MEMALIGN] = "posix_memalign",
    [ALLOCATOR_REALLOC] = "realloc",
    [ALLOCATOR_REALLOCARRAY] = "reallocarray",
    [ALLOCATOR_XALLOCX] = "xallocx",
    [ALLOCATOR_STRDUP] = "strdup",
    [ALLOCATOR_STRNDUP] = "strndup",
    [ALLOCATOR_FREE] = "free",
    [ALLOCATOR_DESTROY] = "destroy",
    [ALLOCATOR_UNWIND] = "unwind",
};

/* The probes in the files for which one process stands. They are made when the first is asked for. */
struct listing {
    struct provider_context *context;
    const struct process_set *set;
    struct process *process;
    const char *provider;
    struct probes probes;
    struct table by_name;
    struct omissions omissions;
};

static struct probe *probe_named(struct listing *listing, const struct module *module, const char *function,
                                 const char *name)
{
    struct provider_context *context = listing->context;
    const void *const key[] = {module, function, name};
    struct probe **probe = (struct probe **)table_slot(&listing->by_name, context->arena, key, sizeof key);
    if (!*probe) {
        *probe = provider_new_probe(context, (struct probe_name){listing->provider, module->name, function, name});
        VECTOR_PUSH(context->arena, &listing->probes, *probe);
    }
    return *probe;
}

static void add_entry(struct listing *listing, const struct module *module, const struct allocator_function *entry)
{
    struct provider_context *context = listing->context;
    uint64_t address = allocator_code_address(process_space(listing->process), module, entry);
    struct function function = {.problem = "is an IFUNC whose choice cannot be told"};
    if (address)
        function = function_examine(module->image, address, context->arena);
    if (function.problem) {
        omissions_add(&listing->omissions, context, module, entry->name, function.problem);
        return;
    }
    struct site site = function_site_at(context, &(struct set_file){listing->set, listing->process, module}, &function,
                                        &function.entry, INSTRUCTION_ENTRY);
    if (!string_starts_with("012", entry->arguments)) {
        struct machine_operand operands[sizeof "012"];
        for (size_t index = 0; entry->arguments[index]; index++)
            operands[index] = operand_for_argument(entry->arguments[index] - '0');
        site_set_operands(context, &site, operands, strlen(entry->arguments));
    }
    struct probe *probe = probe_named(listing, module, entry->name, role_names[entry->role]);
    VECTOR_PUSH(context->arena, &probe->sites, site);
}

static void add_end(struct listing *listing, const struct call_end *end)
{
    static const char *const names[] = {"jump", "result"};
    static const char *const functions[] = {"", ALLOCATOR_GUESSED};
    struct provider_context *context = listing->context;
    bool is_result = end->way.kind == WAY_RETURNS || end->way.kind == WAY_RETURNS_ARGUMENT;
    struct result_point result = {end->function, end->point, end->way.kind == WAY_RETURNS_ARGUMENT};
    struct site site =
        result_site_at(context, &(struct set_file){listing->set, listing->process, end->module}, &result);
    if (!is_result)
        site_set_operands(context, &site, &end->way.operand, 1);
    struct probe *probe = probe_named(listing, end->module, functions[end->is_guess], names[is_result]);
    VECTOR_PUSH(context->arena, &probe->sites, site);
}

static void list_probes(struct listing *listing, const struct set_files *files)
{
    struct provider_context *context = listing->context;
    struct modules all = {0};
    struct modules readable = {0};
    VECTOR_EACH(file, files)
        if (file->set == listing->set && file->process == listing->process)
            VECTOR_PUSH(context->arena, &all, file->module);
    VECTOR_EACH(module, &all) {
        if (!(*module)->image) {
            omissions_add(&listing->omissions, context, *module, NULL, (*module)->problem);
            continue;
        }
        VECTOR_PUSH(context->arena, &readable, *module);
        module_symbols(*module, context->warner);
        VECTOR_EACH(entry, allocator_functions_of((*module)->image))
            add_entry(listing, *module, entry);
    }
    struct call_ends ends = call_ends_find(process_space(listing->process), &readable, context->arena);
    VECTOR_EACH(end, &ends)
        add_end(listing, end);
    omissions_report(&listing->omissions, context, listing->provider);
}

static struct listing *listing_for(struct provider_context *context, const struct search *search,
                                   const struct set_file *file)
{
    const void *const key[] = {file->set, file->process};
    context->state = context->state ?: ARENA_NEW(context->arena, struct table);
    struct listing **listing = (struct listing **)table_slot(context->state, context->arena, key, sizeof key);
    if (!*listing) {
        *listing = ARENA_NEW(context->arena, struct listing);
        **listing = (struct listing){context, file->set, file->process,
                                     scope_provider_name(file->set, ALLOCATOR_PROVIDER, context->arena)};
        list_probes(*listing, &search->files);
    }
    return *listing;
}

/* No wildcard matches this provider: its probes are at the same instructions as those of pid. */
static struct error *match(struct provider_context *context, struct search *search)
{
    if (!scope_is_of(&search->scope, ALLOCATOR_PROVIDER))
        return NULL;
    SCOPED(arena_free) struct arena temporary = {0};
    struct set_files files = search_modules(search, &temporary);
    VECTOR_EACH(file, &files) {
        if (!file->process)
            continue;
        VECTOR_EACH(probe, &listing_for(context, search, file)->probes)
            if ((*probe)->sites.items->instruction.file->module->image == file->module->image &&
                field_matches(search->pattern.function, (*probe)->name.function) &&
                field_matches(search->pattern.name, (*probe)->name.name))
                search_add(search, *probe);
    }
    return NULL;
}

const struct provider allocator_provider = {.match = match};
