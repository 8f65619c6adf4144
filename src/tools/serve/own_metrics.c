#include "tools/serve/own_metrics.h"

#include "base/clock.h"
#include "base/file.h"
#include "tools/serve/exposition.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

struct cost {
    uint64_t time, memory;
};

static void add_cost_of(struct cost *cost, pid_t process)
{
    clockid_t clock = 0;
    if (!process || clock_getcpuclockid(process, &clock) != 0)
        return;
    cost->time += clock_read(clock);
    SCOPED(text_free) struct text path = {0};
    SCOPED(text_free) struct text pages = {0};
    text_format(&path, "/proc/%d/statm", process);
    error_free(file_read(path.bytes, PAGE_BYTES, &pages));
    cost->memory += strtoull(strchrnul(text_string(&pages), ' '), NULL, 10) * PAGE_BYTES;
}

static uint64_t time_of_ended_workers(void)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND;
}

static void add_whole(struct text *out, const char *name, enum metric_type type, uint64_t value, const char *help)
{
    exposition_add_heading(out, name, type, help);
    text_format(out, "%s %" PRIu64 "\n", name, value);
}

static void add_seconds(struct text *out, const char *name, enum metric_type type, uint64_t time, const char *help)
{
    exposition_add_heading(out, name, type, help);
    text_format(out, "%s %" PRIu64 ".%03" PRIu64 "\n", name, time / SECOND, time % SECOND / MILLISECOND);
}

static void add_about_scripts(struct text *out, const struct script_keeper *keeper)
{
    exposition_add_heading(out, OWN_METRIC "drops_total", METRIC_COUNTER, "What found no room, by its kind.");
    VECTOR_EACH(drop, &keeper->drops)
        text_format(out, OWN_METRIC "drops_total{kind=\"%s\"} %" PRIu64 "\n", drop->kind, drop->count);
    add_whole(out, OWN_METRIC "faults_total", METRIC_COUNTER, keeper->faults, "Clauses that a fault ended early.");
    exposition_add_heading(out, OWN_METRIC "keys", METRIC_GAUGE, "The keys that each aggregation has now.");
    VECTOR_EACH(metric, &keeper->store.metrics)
        text_format(out, OWN_METRIC "keys{aggregation=\"%s\"} %zu\n", (*metric)->description.aggregation,
                    (*metric)->series.count - ((*metric)->overflow != NULL));
    add_whole(out, OWN_METRIC "expired_keys_total", METRIC_COUNTER, keeper->store.expired,
              "Idle keys that were freed.");
    add_whole(out, OWN_METRIC "tracing", METRIC_GAUGE, keeper->is_live, "Whether the scripts' probes are on.");
    add_seconds(out, OWN_METRIC "age_seconds", METRIC_GAUGE, keeper->caught_up ? clock_now() - keeper->caught_up : 0,
                "How long ago the values were last known to be complete.");
    add_whole(out, OWN_METRIC "reloads_total", METRIC_COUNTER, keeper->reloads, "Reloads that succeeded.");
    add_whole(out, OWN_METRIC "failed_reloads_total", METRIC_COUNTER, keeper->failed_reloads,
              "Reloads after which the old scripts stayed.");
    add_seconds(out, OWN_METRIC "untraced_seconds_total", METRIC_COUNTER, keeper->untraced,
                "The time for which reloads have had the probes off.");
}

void own_metrics_add(struct text *out, const struct script_keeper *keeper, pid_t profiler)
{
    if (keeper->proven)
        add_about_scripts(out, keeper);
    struct cost cost = {time_of_ended_workers()};
    const pid_t processes[] = {getpid(), keeper->current.id, keeper->candidate.id, profiler};
    for (size_t index = 0; index < COUNT_OF(processes); index++)
        add_cost_of(&cost, processes[index]);
    add_seconds(out, OWN_METRIC "cpu_seconds_total", METRIC_COUNTER, cost.time,
                "The CPU time of Fathom's processes. That of probes is charged to the threads that they fire in.");
    add_whole(out, OWN_METRIC "resident_memory_bytes", METRIC_GAUGE, cost.memory, "The memory of Fathom's processes.");
    exposition_add_heading(out, OWN_METRIC "info", METRIC_GAUGE, "Fathom's version.");
    text_add(out, OWN_METRIC "info{version=\"" FATHOM_VERSION "\"} 1\n");
}
