/* Timers: profile-N fires on every CPU, and tick-N on one. */
#include "base/clock.h"
#include "base/quantity.h"
#include "base/text.h"
#include "providers/sampled_probes.h"

#include <linux/perf_event.h>
#include <string.h>

/* Any faster, and the machine would do little else. */
#define SHORTEST_PERIOD (200 * MICROSECOND)

static const char *const listed[] = {
    "profile-97", "profile-199", "profile-499", "profile-997", "profile-1999", "profile-4001", "profile-4999",
    "tick-1",     "tick-10",     "tick-100",    "tick-500",    "tick-1000",    "tick-5000",
};

static bool is_timer(const char *name)
{
    return string_starts_with(name, "profile-") || string_starts_with(name, "tick-");
}

/* Gives what is wrong with a timer's name, or NULL. */
static const char *parse(const char *name, struct sample_site *out)
{
    *out = (struct sample_site){PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, .every_cpu = *name == 'p'};
    if (!quantity_interval(strchr(name, '-') + 1, &out->period))
        return "give a whole number and a unit: hz (the default), ns, us, ms, s, m, h or d";
    if (out->period < SHORTEST_PERIOD)
        return "a timer's period must be at least 200us, and its rate from 1hz to 5000hz";
    return NULL;
}

static void offer(struct provider_context *context, struct search *search, const char *name, uint32_t id)
{
    struct sample_site site;
    if (!parse(name, &site))
        sampled_offer(context, search, "profile", name, id, site);
}

static struct error *match(struct provider_context *context, struct search *search)
{
    const char *name = search->pattern.name;
    if (!sampled_may_match(&search->pattern))
        return NULL;
    size_t before = search->found->count;
    for (size_t index = 0; index < COUNT_OF(listed); index++)
        if (field_matches(name, listed[index]))
            offer(context, search, listed[index], FIRST_ID_PROFILE + index);
    if (search->found->count == before && is_timer(name))
        offer(context, search, name, 0);
    return NULL;
}

static bool explain(struct provider_context *context, const struct search *search, struct mismatch *out)
{
    const struct probe_name *pattern = &search->pattern;
    (void)context;
    struct sample_site site;
    if (!is_timer(pattern->name) || !sampled_may_match(pattern))
        return false;
    *out = (struct mismatch){FIELD_NAME, parse(pattern->name, &site)};
    return true;
}

const struct provider profile_provider = {"profile", FIRST_ID_PROFILE, match, explain};
