/* Counters: cpc:::EVENT-MODE-COUNT fires on a CPU each time that COUNT more events have happened there. */
#include "base/quantity.h"
#include "base/spelling.h"
#include "base/text.h"
#include "providers/sampled_probes.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct event {
    const char *name;  /* perf's, with underscores */
    const char *alias; /* the Guide's, or the kernel's; or NULL */
    uint32_t type;
    uint64_t config;
    uint64_t least_count; /* below which the interrupts would swamp the machine */
    uint64_t listed_count;
};

#define CLOCK(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id, 10000, 1000000000
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id, 1, 1000
#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id, 5000, 100000000
#define CACHE(id, operation, result)                                                                                   \
    PERF_TYPE_HW_CACHE,                                                                                                \
        PERF_COUNT_HW_CACHE_##id | PERF_COUNT_HW_CACHE_OP_##operation << 8 |                                           \
            PERF_COUNT_HW_CACHE_RESULT_##result << 16,                                                                 \
        5000, 1000000

static const struct event events[] = {
    {"cpu_clock", "perf_count_sw_cpu_clock", CLOCK(CPU_CLOCK)},
    {"task_clock", "perf_count_sw_task_clock", CLOCK(TASK_CLOCK)},
    {"page_faults", "perf_count_sw_page_faults", SOFTWARE(PAGE_FAULTS)},
    {"minor_faults", "perf_count_sw_page_faults_min", SOFTWARE(PAGE_FAULTS_MIN)},
    {"major_faults", "perf_count_sw_page_faults_maj", SOFTWARE(PAGE_FAULTS_MAJ)},
    {"context_switches", "perf_count_sw_context_switches", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu_migrations", "perf_count_sw_cpu_migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"cycles", "PAPI_tot_cyc", HARDWARE(CPU_CYCLES)},
    {"instructions", "PAPI_tot_ins", HARDWARE(INSTRUCTIONS)},
    {"branches", "PAPI_br_ins", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch_misses", "PAPI_br_msp", HARDWARE(BRANCH_MISSES)},
    {"cache_references", NULL, HARDWARE(CACHE_REFERENCES)},
    {"cache_misses", NULL, HARDWARE(CACHE_MISSES)},
    {"bus_cycles", NULL, HARDWARE(BUS_CYCLES)},
    {"ref_cycles", "PAPI_ref_cyc", HARDWARE(REF_CPU_CYCLES)},
    {"stalled_cycles_frontend", NULL, HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled_cycles_backend", NULL, HARDWARE(STALLED_CYCLES_BACKEND)},
    {"L1_dcache_loads", "PAPI_l1_dcr", CACHE(L1D, READ, ACCESS)},
    {"L1_dcache_load_misses", "PAPI_l1_dcm", CACHE(L1D, READ, MISS)},
    {"L1_dcache_stores", "PAPI_l1_dcw", CACHE(L1D, WRITE, ACCESS)},
    {"L1_icache_load_misses", "PAPI_l1_icm", CACHE(L1I, READ, MISS)},
    {"LLC_loads", NULL, CACHE(LL, READ, ACCESS)},
    {"LLC_load_misses", NULL, CACHE(LL, READ, MISS)},
    {"LLC_stores", NULL, CACHE(LL, WRITE, ACCESS)},
    {"LLC_store_misses", NULL, CACHE(LL, WRITE, MISS)},
    {"dTLB_load_misses", "PAPI_tlb_dm", CACHE(DTLB, READ, MISS)},
    {"iTLB_load_misses", "PAPI_tlb_im", CACHE(ITLB, READ, MISS)},
};

static struct sample_site site_for(const struct event *event, uint64_t count)
{
    return (struct sample_site){event->type, event->config, count, .every_cpu = true};
}

/* A lack of privilege does not show that the CPU lacks the event, so the engine is left to report it. */
static bool is_offered(const struct event *event)
{
    if (event->type == PERF_TYPE_SOFTWARE)
        return true;
    struct perf_event_attr attributes = {.type = event->type,
                                         .size = sizeof attributes,
                                         .config = event->config,
                                         .sample_period = event->listed_count,
                                         .disabled = true,
                                         .exclude_kernel = true};
    SCOPED(descriptor_close)
    int counter = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return counter >= 0 || errno == EACCES || errno == EPERM;
}

static const struct event *find_event(const char *name, const char **nearest)
{
    struct spelling spelling = {.written = name};
    for (const struct event *event = events; event < events + COUNT_OF(events); event++) {
        const char *alias = event->alias ? event->alias : event->name;
        if (string_equals(name, event->name) || string_equals(name, alias))
            return event;
        spelling_consider(&spelling, event->name);
        spelling_consider(&spelling, alias);
    }
    *nearest = spelling.best;
    return NULL;
}

/* Gives what is wrong with a probe's name, or NULL. */
static const char *parse(struct provider_context *context, const char *name, struct sample_site *out)
{
    char *count_text = arena_string(context->arena, name);
    const char *event_name = strsep(&count_text, "-");
    const char *mode = strsep(&count_text, "-");
    uint64_t count = 0;
    if (!count_text || !quantity_count(count_text, &count))
        return "a counter is named EVENT-MODE-COUNT, as in page_faults-user-100";
    const char *nearest = NULL;
    const struct event *event = find_event(event_name, &nearest);
    if (!event)
        return nearest ? provider_suggest(context, nearest) : "there is no such event; -l -P cpc lists them";

    *out = site_for(event, count);
    out->exclude_kernel = string_equals(mode, "user");
    out->exclude_user = string_equals(mode, "kernel");
    if (!out->exclude_kernel && !out->exclude_user && !string_equals(mode, "all"))
        return "a counter's mode is user, kernel or all";
    if (count < event->least_count)
        return arena_format(context->arena, "the count for %s must be at least %" PRIu64, event_name,
                            event->least_count);
    if (!is_offered(event))
        return arena_format(context->arena,
                            "this CPU, or its hypervisor, has no counter for %s; -l -P cpc lists the events it has",
                            event_name);
    return NULL;
}

static bool is_counter(const char *name)
{
    return field_is_literal(name) && strchr(name, '-') != strrchr(name, '-');
}

static struct error *match(struct provider_context *context, struct search *search)
{
    const char *name = search->pattern.name;
    if (!sampled_may_match(&search->pattern))
        return NULL;
    size_t before = search->found->count;
    SCOPED(text_free) struct text listed = {0};
    for (const struct event *event = events; event < events + COUNT_OF(events); event++) {
        text_truncate(&listed, 0);
        text_format(&listed, "%s-all-%" PRIu64, event->name, event->listed_count);
        if (field_matches(name, text_string(&listed)) && is_offered(event))
            sampled_offer(context, search, "cpc", text_string(&listed), FIRST_ID_CPC + (event - events),
                          site_for(event, event->listed_count));
    }
    struct sample_site site = {0};
    if (search->found->count == before && is_counter(name) && !parse(context, name, &site))
        sampled_offer(context, search, "cpc", name, 0, site);
    return NULL;
}

static bool explain(struct provider_context *context, const struct search *search, struct mismatch *out)
{
    const struct probe_name *pattern = &search->pattern;
    const char *last_dash = strrchr(pattern->name, '-');
    bool looks_like_one = is_counter(pattern->name) && isdigit((unsigned char)last_dash[1]);
    if (!sampled_may_match(pattern) || !(looks_like_one || string_equals(pattern->provider, "cpc")))
        return false;
    struct sample_site site;
    *out = (struct mismatch){FIELD_NAME, parse(context, pattern->name, &site)};
    return true;
}

const struct provider cpc_provider = {"cpc", FIRST_ID_CPC, match, explain};
