#include "providers/provider.h"

struct probe *provider_new_probe(struct provider_context *context, struct probe_name name)
{

    struct probe *probe = ARENA_NEW(context->arena, struct probe);
    probe->id = FIRST_ID_ON_DEMAND + context->on_demand->count;
    probe->name = name;
    VECTOR_PUSH(context->arena, context->on_demand, probe);
    return probe;
}

struct sites provider_one_site(struct provider_context *context, struct site site)
{
    return (struct sites){arena_copy(context->arena, &site, sizeof site), 1, 1};
}

const char *provider_suggest(struct provider_context *context, const char *name)
{
    return name ? arena_format(context->arena, "did you mean %s?", name) : NULL;
}
