/* The probes that the tracer fires itself. */
#include "providers/provider.h"

static struct site sites[] = {{SITE_BEGIN}, {SITE_END}, {SITE_ERROR}};

static const struct probe probes[] = {
    {FIRST_ID_DTRACE + 0, {"dtrace", "", "", "BEGIN"}, .sites = {&sites[0], 1}},
    {FIRST_ID_DTRACE + 1, {"dtrace", "", "", "END"}, .sites = {&sites[1], 1}},
    {FIRST_ID_DTRACE + 2, {"dtrace", "", "", "ERROR"}, .sites = {&sites[2], 1}},
};

static struct error *match(struct provider_context *context, struct search *search)
{
    (void)context;
    for (size_t index = 0; index < COUNT_OF(probes); index++)
        search_offer(search, &probes[index]);
    return NULL;
}

const struct provider dtrace_provider = {"dtrace", FIRST_ID_DTRACE, match};
