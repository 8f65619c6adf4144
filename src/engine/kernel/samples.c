/* Probes that a timer or a counter fires. */
#include "engine/kernel/state.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

int link_perf_event(struct kernel_engine *engine, int program, int event, uint64_t cookie)
{
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
    int link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);
    if (link >= 0)
        VECTOR_PUSH(&engine->arena, &engine->links, link);
    return link < 0 ? link : 0;
}

static struct error *attach_sample(struct kernel_engine *engine, int program, const struct enabled_probe *enabled)
{
    const struct sample_site *site = &enabled->probe->sites.items[0].sample;
    struct perf_event_attr attributes = {
        .type = site->type,
        .size = sizeof attributes,
        .config = site->config,
        .sample_period = site->period,
        .disabled = true,
        .exclude_user = site->exclude_user,
        .exclude_kernel = site->exclude_kernel,
    };
    const char *what =
        arena_format(&engine->arena, "cannot enable %s:::%s", enabled->probe->name.provider, enabled->probe->name.name);
    size_t opened = 0;
    for (int cpu = 0; cpu < (int)engine->engine.layout.cpu_count && (site->every_cpu || !opened); cpu++) {
        if (engine->options->cpu >= 0 && cpu != engine->options->cpu)
            continue;
        int event = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
        if (event < 0 && errno == ENODEV)
            continue; /* the CPU is offline */
        if (event < 0)
            return kernel_refusal(errno, what);
        VECTOR_PUSH(&engine->arena, &engine->timers, event);
        int failure = link_perf_event(engine, program, event, enabled->offset);
        if (failure)
            return kernel_refusal(-failure, what);
        opened++;
    }
    return opened ? NULL : error_new("%s: no CPU that it may use is online", what);
}

struct error *samples_attach(struct kernel_engine *engine)
{
    struct enabled_probes probes = probes_of_kind(engine, SITE_SAMPLE);
    if (probes.count == 0)
        return NULL;
    const struct program_request request = {
        .entry = "rt_on_sample",
        .type = BPF_PROG_TYPE_PERF_EVENT,
        .service = plan_service(engine->setup.plan, &probes, &engine->arena),
    };
    int program = -1;
    TRY(load_program(engine, &request, &program));
    VECTOR_EACH(enabled, &probes)
        TRY(attach_sample(engine, program, *enabled));
    return NULL;
}
