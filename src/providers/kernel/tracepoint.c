#include "providers/kernel/tracepoint.h"

#include "base/text.h"
#include "image/kernel/kernel_image.h"

#include <bpf/btf.h>

const struct btf_type *tracepoint_prototype(const struct btf *types, const struct btf_type *definition)
{
    const struct btf_type *pointer = btf__type_by_id(types, definition->type);
    const struct btf_type *function = pointer && btf_is_ptr(pointer) ? btf__type_by_id(types, pointer->type) : NULL;
    return function && btf_is_func_proto(function) && btf_vlen(function) > 0 ? function : NULL;
}

/* Whether the kernel has this row's tracepoint with enough arguments, and if so how many. */
static bool is_usable(const struct btf *types, const struct tracepoint_probe *row, unsigned *argument_count)
{
    SCOPED(text_free) struct text name = {0};
    text_format(&name, TRACEPOINT_TYPE_PREFIX "%s", row->tracepoint);
    int id = btf__find_by_name_kind(types, text_string(&name), BTF_KIND_TYPEDEF);
    const struct btf_type *prototype = id > 0 ? tracepoint_prototype(types, btf__type_by_id(types, id)) : NULL;
    if (!prototype)
        return false;
    *argument_count = btf_vlen(prototype) - 1;
    return *argument_count >= row->needs_arguments;
}

/* Gives `probe` its site and arguments, unless this kernel has no use for the row. */
static struct error *describe(struct provider_context *context, const struct tracepoint_probe *row, struct probe *probe)
{
    struct btf *types = NULL;
    TRY(kernel_image_types(context->kernel, NULL, &types));
    struct tracepoint_site site = {row->tracepoint, .guard = row->guard, .thread = row->thread, .order = row->order,
                                   .ends_wait = row->ends_wait};
    if ((row->is_fallback && is_usable(types, row - 1, &site.argument_count)) ||
        !is_usable(types, row, &site.argument_count))
        return NULL;

    probe->sites = provider_one_site(context, (struct site){SITE_TRACEPOINT, .tracepoint = site});
    probe->arguments = row->arguments;
    while (probe->argument_count < COUNT_OF(row->arguments) && row->arguments[probe->argument_count].type)
        probe->argument_count++;
    return NULL;
}

struct error *tracepoint_match(struct provider_context *context, struct search *search, const struct provider *provider,
                               const struct tracepoint_probe *rows, size_t count)
{
    if (!context->state)
        context->state = ARENA_ARRAY(context->arena, struct probe, count);
    struct probe *probes = context->state;
    const struct probe_name *pattern = &search->pattern;

    for (size_t index = 0; index < count; index++) {
        struct probe_name name = {provider->name, "vmlinux", rows[index].tracepoint, rows[index].name};
        if (!field_matches(pattern->name, name.name) || !field_matches(pattern->function, name.function) ||
            !field_matches(pattern->module, name.module))
            continue;
        struct probe *probe = &probes[index];
        if (!probe->id) {
            TRY(describe(context, &rows[index], probe));
            probe->id = provider->first_id + index;
            probe->name = name;
        }
        if (probe->sites.count)
            search_offer(search, probe);
    }
    return NULL;
}
