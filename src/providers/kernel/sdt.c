/* The sdt provider: sdt:MODULE::NAME for every tracepoint of the kernel and its modules, typed from BTF. */
#include "providers/kernel/tracepoint.h"

#include "base/text.h"
#include "image/kernel/kernel_image.h"
#include "providers/kernel/argument_types.h"

#include <bpf/btf.h>
#include <dirent.h>
#include <stdlib.h>
#include <string.h>

extern const struct provider sdt_provider;

struct module {
    struct kernel_module types;
    struct probes probes;
};

static void add_probe(struct provider_context *context, struct module *module, const char *tracepoint,
                      const struct btf_type *prototype)
{
    struct probe_name name = {sdt_provider.name, module->types.name, "", tracepoint};
    struct probe *probe = NULL;
    if (string_equals(module->types.name, KERNEL_ITSELF)) {
        probe = ARENA_NEW(context->arena, struct probe);
        *probe = (struct probe){.id = FIRST_ID_SDT + module->probes.count, .name = name};
    } else {
        probe = provider_new_probe(context, name);
    }

    unsigned count = btf_vlen(prototype) - 1;
    struct probe_argument *arguments = ARENA_ARRAY(context->arena, struct probe_argument, count);
    for (unsigned index = 0; index < count; index++)
        arguments[index].type = kernel_argument_type(&module->types, btf_params(prototype)[index + 1].type);
    probe->arguments = arguments;
    probe->argument_count = count;
    probe->sites = provider_one_site(context, (struct site){SITE_TRACEPOINT, .tracepoint = {tracepoint, count}});
    VECTOR_PUSH(context->arena, &module->probes, probe);
}

static struct error *read_module(struct provider_context *context, const char *name, struct module **out)
{
    struct btf *types = NULL;
    TRY(kernel_image_types(context->kernel, name, &types));
    struct module *module = ARENA_NEW(context->arena, struct module);
    module->types = kernel_module_of(context->arena, name, types);

    for (uint32_t id = module->types.first_type; id < btf__type_cnt(types); id++) {
        const struct btf_type *type = btf__type_by_id(types, id);
        const char *type_name = btf_is_typedef(type) ? btf__name_by_offset(types, type->name_off) : "";
        const struct btf_type *prototype =
            string_starts_with(type_name, TRACEPOINT_TYPE_PREFIX) ? tracepoint_prototype(types, type) : NULL;
        if (prototype)
            add_probe(context, module, type_name + strlen(TRACEPOINT_TYPE_PREFIX), prototype);
    }
    *out = module;
    return NULL;
}

static struct error *match_module(struct provider_context *context, struct search *search, const char *name)
{
    if (!field_matches(search->pattern.module, name))
        return NULL;
    struct module *module = table_get(context->state, name);
    if (!module) {
        TRY(read_module(context, name, &module));
        table_put(context->state, context->arena, name, module);
    }
    VECTOR_EACH(probe, &module->probes)
        search_offer(search, *probe);
    return NULL;
}

static int is_module(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && !string_equals(entry->d_name, KERNEL_ITSELF);
}

static struct error *match_loaded_modules(struct provider_context *context, struct search *search)
{
    SCOPED(memory_release) struct dirent **entries = NULL;
    int count = scandir("/sys/kernel/btf", &entries, is_module, alphasort);
    struct error *error = NULL;
    for (int index = 0; index < count; index++) {
        if (!error)
            error = match_module(context, search, entries[index]->d_name);
        free(entries[index]);
    }
    return error;
}

static struct error *match(struct provider_context *context, struct search *search)
{
    /* Only BTF knows these names. So that BEGIN and its like need not read it, a name alone does not reach them. */
    const struct probe_name *pattern = &search->pattern;
    if (!field_matches(pattern->function, "") || (!pattern->provider[0] && pattern->name[0]))
        return NULL;
    if (!context->state)
        context->state = ARENA_NEW(context->arena, struct table);

    size_t before = search->found->count;
    TRY(match_module(context, search, KERNEL_ITSELF));
    /* The kernel finds a tracepoint by its name alone, and looks among its own first. */
    if (search->found->count > before && field_is_literal(pattern->name))
        return NULL;
    return match_loaded_modules(context, search);
}

const struct provider sdt_provider = {"sdt", FIRST_ID_SDT, match};
