#include "providers/kernel/tracepoint.h"

#include "base/text.h"
#include "image/kernel/kernel_image.h"

#include <bpf/btf.h>
#include <string.h>

const struct btf_type *tracepoint_prototype(const struct btf *types, const struct btf_type *definition)
{
    const struct btf_type *pointer = btf__type_by_id(types, definition->type);
    const struct btf_type *function = pointer && btf_is_ptr(pointer) ? btf__type_by_id(types, pointer->type) : NULL;
    return function && btf_is_func_proto(function) && btf_vlen(function) > 0 ? function : NULL;
}

int tracepoint_count_arguments(const struct btf *types, const char *tracepoint)
{
    SCOPED(text_free) struct text name = {0};
    text_format(&name, TRACEPOINT_TYPE_PREFIX "%s", tracepoint);
    int id = btf__find_by_name_kind(types, text_string(&name), BTF_KIND_TYPEDEF);
    const struct btf_type *prototype = id > 0 ? tracepoint_prototype(types, btf__type_by_id(types, id)) : NULL;
    return prototype ? btf_vlen(prototype) - 1 : -1;
}

/* Whether the kernel has this row's tracepoint with enough arguments, and if so how many. */
static bool is_usable(const struct btf *types, const struct tracepoint_probe *row, unsigned *argument_count)
{
    int count = tracepoint_count_arguments(types, row->tracepoint);
    *argument_count = count;
    return count >= (int)row->needs_arguments && !(row->obstacle && row->obstacle(types));
}

/* Gives `probe` its site and arguments, unless this kernel has no use for the row. */
static struct error *describe(struct provider_context *context, const struct tracepoint_probe *row, struct probe *probe)
{
    struct btf *types = NULL;
    TRY(kernel_image_types(context->kernel, NULL, &types));
    struct tracepoint_site site = {row->tracepoint,          .guard = row->guard,   .thread = row->thread,
                                   .order = row->order,      .source = row->source, .calls = row->calls,
                                   .protocol = row->protocol};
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
        const struct tracepoint_probe *row = &rows[index];
        struct probe_name name = {provider->name, "vmlinux", row->function ?: row->tracepoint, row->name};
        bool is_alias = row->alias && string_equals(pattern->function, row->alias);
        if (!field_matches(pattern->name, name.name) ||
            !(is_alias || field_matches(pattern->function, name.function)) ||
            !field_matches(pattern->module, name.module))
            continue;
        struct probe *probe = &probes[index];
        if (!probe->id) {
            TRY(describe(context, row, probe));
            probe->id = provider->first_id + index;
            probe->name = name;
        }
        if (probe->sites.count)
            search_add(search, probe);
    }
    return NULL;
}

static bool has_word(const char *words, const char *word)
{
    size_t length = strlen(word);
    for (const char *found = words; length && (found = strstr(found, word)); found++)
        if ((found == words || found[-1] == ' ') && (found[length] == ' ' || !found[length]))
            return true;
    return false;
}

static const char *why_unusable(struct provider_context *context, const struct tracepoint_probe *rows, size_t count,
                                const char *name)
{
    struct btf *types = NULL;
    const char *cause = NULL;
    for (const struct tracepoint_probe *row = rows; row < rows + count; row++) {
        if (!string_equals(row->name, name))
            continue;
        error_free(kernel_image_types(context->kernel, NULL, &types));
        if (!types || is_usable(types, row, &(unsigned){0}))
            return NULL;
        cause = row->obstacle ? row->obstacle(types) : NULL;
        cause = cause ?: arena_format(context->arena, "this kernel lacks the tracepoint %s", row->tracepoint);
    }
    return cause;
}

bool tracepoint_explain(struct provider_context *context, const struct search *search,
                        const struct tracepoint_probe *rows, size_t count, const struct absent_probes *absent,
                        struct mismatch *out)
{
    const char *cause = why_unusable(context, rows, count, search->pattern.name);
    for (; !cause && absent && absent->names; absent++)
        cause = has_word(absent->names, search->pattern.name) ? absent->cause : NULL;
    if (cause)
        *out = (struct mismatch){FIELD_NAME, cause};
    return cause;
}
