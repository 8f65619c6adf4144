#include "providers/sampled_probes.h"

void sampled_offer(struct provider_context *context, struct search *search, const char *provider, const char *name,
                   uint32_t id, struct sample_site site)
{
    if (!context->state)
        context->state = ARENA_NEW(context->arena, struct table);
    struct probe *probe = table_get(context->state, name);
    if (!probe) {
        struct probe_name full = {provider, "", "", arena_string(context->arena, name)};
        probe = id ? arena_copy(context->arena, &(struct probe){id, full}, sizeof *probe)
                   : provider_new_probe(context, full);
        probe->sites = provider_one_site(context, (struct site){SITE_SAMPLE, .sample = site});
        table_put(context->state, context->arena, name, probe);
    }
    search_offer(search, probe);
}

bool sampled_may_match(const struct probe_name *pattern)
{
    return field_matches(pattern->module, "") && field_matches(pattern->function, "");
}
