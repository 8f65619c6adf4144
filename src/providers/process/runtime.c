/* What happens in a language's runtime: runtime123:python3.11::python-raise. managed/sites.h finds the places. */
#include "managed/native_loads.h"
#include "managed/runtimes.h"
#include "managed/sites.h"
#include "providers/process/function_sites.h"
#include "providers/process/module_search.h"
#include "providers/process/omissions.h"
#include "target/symbols/module_debug_info.h"

struct listing {
    struct provider_context *context;
    const struct set_file *file;
    const char *provider;
    struct probes *probes;
    struct table by_name;
    struct omissions omissions;
};

static struct machine_operand operand_of(const struct site_argument *argument, const struct function_point *point)
{
    struct machine_operand operand = {REGISTER_ZERO, REGISTER_ZERO, .size = sizeof(uint64_t)};
    if (argument->kind == ARGUMENT_REGISTER)
        operand.base = argument->value;
    else if (argument->kind == ARGUMENT_CONSTANT)
        operand.displacement = (int64_t)argument->value;
    else if (argument->kind != ARGUMENT_NONE)
        operand = operand_for_address(point, argument->value);
    if (argument->kind == ARGUMENT_VARIABLE) {
        operand.in_memory = true;
        operand.size = argument->size;
    }
    return operand;
}

static void add_site(struct listing *listing, const struct managed_site *wanted, const struct function *function,
                     const struct function_point *point)
{
    struct provider_context *context = listing->context;
    struct probe *probe = table_get(&listing->by_name, wanted->name);
    if (!probe) {
        probe = provider_new_probe(
            context, (struct probe_name){listing->provider, listing->file->module->name, "", wanted->name});
        table_put(&listing->by_name, context->arena, wanted->name, probe);
        VECTOR_PUSH(context->arena, listing->probes, probe);
    }
    struct machine_operand operands[MOST_SITE_ARGUMENTS];
    size_t count = 0;
    for (size_t index = 0; index < MOST_SITE_ARGUMENTS; index++) {
        operands[index] = operand_of(&wanted->arguments[index], point);
        count = wanted->arguments[index].kind == ARGUMENT_NONE ? count : index + 1;
    }
    struct site site = function_site_at(context, listing->file, function, point, INSTRUCTION_PLAIN);
    enum rt_convention convention = site.instruction.convention;
    site_set_operands(context, &site, operands, count);
    site.instruction.convention = convention;
    VECTOR_PUSH(context->arena, &probe->sites, site);
}

static void add_sites(struct listing *listing, const struct managed_site *wanted, struct arena *temporary)
{
    const struct module *module = listing->file->module;
    struct function function = function_examine(module->image, wanted->function, temporary);
    if (function.problem) {
        omissions_add(&listing->omissions, listing->context, module, wanted->name, function.problem);
    } else if (wanted->place == PLACE_ENTRY) {
        add_site(listing, wanted, &function, &function.entry);
    } else if (wanted->place == PLACE_EXITS) {
        VECTOR_EACH(exit, &function.exits)
            add_site(listing, wanted, &function, exit);
    } else {
        struct function_points points = function_instructions(module->image, wanted->function, temporary);
        VECTOR_EACH(point, &points)
            if (point->address == wanted->instruction)
                add_site(listing, wanted, &function, point);
    }
}

static void list_probes(struct provider_context *context, const struct set_file *file, struct probes *out)
{
    const struct managed_runtime *runtime = file->module->image ? managed_runtime_in(file->module) : NULL;
    void (*find_sites)(struct managed_sites *) = runtime ? runtime->find_sites : NULL;
    if (file->module->image && module_is_loader(file->module))
        find_sites = native_loads_find_sites;
    if (!find_sites)
        return;
    SCOPED(arena_free) struct arena temporary = {0};
    struct listing listing = {context, file, scope_provider_name(file->set, RUNTIME_PROVIDER, context->arena), out};
    struct managed_sites sites = {file->module->image, &temporary};
    module_symbols(file->module, context->warner);
    find_sites(&sites);
    if (sites.problem)
        warn_user(context->warner, "%s: %s", file->module->name, sites.problem);
    VECTOR_EACH(site, &sites)
        add_sites(&listing, site, &temporary);
    omissions_report(&listing.omissions, context, listing.provider);
}

static const struct probes *probes_of(struct provider_context *context, const struct set_file *file)
{
    const void *const key[] = {file->set, file->module};
    context->state = context->state ?: ARENA_NEW(context->arena, struct table);
    struct probes **probes = (struct probes **)table_slot(context->state, context->arena, key, sizeof key);
    if (!*probes) {
        *probes = ARENA_NEW(context->arena, struct probes);
        list_probes(context, file, *probes);
    }
    return *probes;
}

/* No wildcard matches this provider: its probes are at the same instructions as those of pid. */
static struct error *match(struct provider_context *context, struct search *search)
{
    if (!scope_is_of(&search->scope, RUNTIME_PROVIDER) || !field_matches(search->pattern.function, ""))
        return NULL;
    SCOPED(arena_free) struct arena temporary = {0};
    struct set_files files = search_modules(search, &temporary);
    VECTOR_EACH(file, &files)
        VECTOR_EACH(probe, probes_of(context, file))
            if (field_matches(search->pattern.name, (*probe)->name.name))
                search_add(search, *probe);
    return NULL;
}

const struct provider runtime_provider = {.match = match};
