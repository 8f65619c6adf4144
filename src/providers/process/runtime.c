/* What happens in a language's runtime: runtime123:python3.11::python-raise. managed/sites.h finds the places. */
#include "managed/events.h"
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
    struct function function; /* the last that had a site, since a large one may have many */
    struct function_points points;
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
    static const enum site_filter filters[] = {[FIRES_AFTER_SKIPS] = FILTER_SKIPS, [FIRES_IF_AWAITED] = FILTER_AWAITED};
    site.instruction.filter = filters[wanted->fires];
    site.instruction.awaited_register = operands[0].base;
    VECTOR_PUSH(context->arena, &probe->sites, site);
}

static void add_sites(struct listing *listing, const struct managed_site *wanted, struct arena *temporary)
{
    const struct module *module = listing->file->module;
    const struct function *function = &listing->function;
    if (function->address != wanted->function) {
        listing->function = function_examine(module->image, wanted->function, temporary);
        listing->points = (struct function_points){0};
    }
    if (function->problem) {
        omissions_add(&listing->omissions, listing->context, module, wanted->name, function->problem);
    } else if (wanted->place == PLACE_ENTRY) {
        add_site(listing, wanted, function, &function->entry);
    } else if (wanted->place == PLACE_EXITS) {
        VECTOR_EACH(exit, &function->exits)
            add_site(listing, wanted, function, exit);
    } else {
        if (!listing->points.count)
            listing->points = function_all_instructions(module->image, wanted->function, temporary);
        VECTOR_EACH(point, &listing->points)
            if (point->address == wanted->instruction)
                add_site(listing, wanted, function, point);
    }
}

static void list_found(struct provider_context *context, const struct set_file *file,
                       void (*find_sites)(struct managed_sites *), struct probes *out)
{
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

static void list_probes(struct provider_context *context, const struct set_file *file, struct probes *out)
{
    const struct managed_runtime *runtime = managed_runtime_in(file->module);
    if (module_is_loader(file->module))
        list_found(context, file, native_loads_find_sites, out);
    else if (runtime)
        list_found(context, file, runtime->find_sites, out);
}

static void list_block_probes(struct provider_context *context, const struct set_file *file, struct probes *out)
{
    const struct managed_runtime *runtime = managed_runtime_in(file->module);
    if (runtime && runtime->events)
        list_found(context, file, runtime->events->find_block_sites, out);
}

static struct error *match(struct provider_context *context, struct search *search)
{
    module_probes_match(context, search, RUNTIME_PROVIDER, list_probes);
    if (strstr(search->pattern.name, "-block"))
        module_probes_match(context, search, RUNTIME_PROVIDER, list_block_probes);
    return NULL;
}

const struct provider runtime_provider = {.match = match};
