#include "providers/search.h"

const char *name_field(const struct probe_name *name, enum name_field field)
{
    const char *const fields[] = {name->provider, name->module, name->function, name->name};
    return fields[field];
}

void search_add(struct search *search, const struct probe *probe)
{
    VECTOR_PUSH(search->arena, search->found, probe);
}

void search_offer(struct search *search, const struct probe *probe)
{
    for (enum name_field field = FIELD_PROVIDER; field <= FIELD_NAME; field++)
        if (!field_matches(name_field(&search->pattern, field), name_field(&probe->name, field)))
            return;
    search_add(search, probe);
}
