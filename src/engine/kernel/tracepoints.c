/* Probes on raw tracepoints, and the hidden ones that keep thread-local variables and vtimestamp right. */
#include "engine/kernel/state.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct hook {
    struct enabled_probe *enabled;
    const struct tracepoint_site *site;
};

static int compare_hooks(const void *first, const void *second)
{
    const struct hook *mine = first;
    const struct hook *theirs = second;
    return mine->site->order != theirs->site->order ? mine->site->order - theirs->site->order
                                                    : (int)(mine->enabled->offset - theirs->enabled->offset);
}

static struct program_request request_for(struct kernel_engine *engine, struct hook *hook)
{
    struct enabled_probes one = {&hook->enabled, 1};
    struct program_request request = {
        .service = plan_service(engine->setup.plan, &one, &engine->arena),
        .dispatch = hook->enabled->offset,
        .speaks_for_others = hook->site->thread,
    };
    request.service.driver.prologue = hook->enabled->prologue;
    request.service.argument_count = smaller(hook->site->argument_count, RT_ARGUMENTS);
    sources_describe(engine, hook->site, &request);
    return request;
}

struct hooks {
    VECTOR_OF(struct hook);
};

/* Those that speak for the thread that gets a CPU move together, and so keep their order. */
static struct error *attach_for_incoming(struct kernel_engine *engine, const struct hooks *hooks)
{
    struct {
        VECTOR_OF(struct program_request);
    } requests = {0};
    unsigned needs = 0;
    VECTOR_EACH(hook, hooks)
        if (hook->site->thread)
            VECTOR_PUSH(&engine->arena, &requests, request_for(engine, hook));
    VECTOR_EACH(request, &requests)
        needs |= request->service.needs;
    if (needs & (NEED_KERNEL_STACK | NEED_USER_STACK | NEED_USER_MEMORY | NEED_USER_WRITES | NEED_SIGNALS))
        return after_switch_attach(engine, requests.items, requests.count);
    VECTOR_EACH(request, &requests)
        TRY(tracepoint_attach(engine, *request, "sched_switch"));
    return NULL;
}

/* A dying thread still runs after sched_process_exit. Where no probe can fire in it by then, that is the cheap place to
 * free its variables; otherwise it is its last switch. sched_process_free, just before its address can be reused,
 * catches whatever is left either way. */
static struct error *attach_housekeeping(struct kernel_engine *engine, bool fires_in_dying_threads)
{
    const struct compilation *compilation = engine->setup.plan->compilation;
    if (compilation->program->needs & NEED_VIRTUAL_TIME)
        TRY(tracepoint_attach(engine, (struct program_request){.entry = "rt_on_slice_end"}, "sched_switch"));
    if (!compilation->storage.has_thread_variables)
        return NULL;
    TRY(tracepoint_attach(engine, (struct program_request){.entry = "rt_on_thread_end"}, "sched_process_free"));
    if (fires_in_dying_threads)
        return tracepoint_attach(engine, (struct program_request){.entry = "rt_on_last_switch"}, "sched_switch");
    return tracepoint_attach(engine, (struct program_request){.entry = "rt_on_thread_end"}, "sched_process_exit");
}

static bool fires_only_on_request(const struct kernel_engine *engine)
{
    VECTOR_EACH(enabled, &engine->setup.probes)
        if (enabled_kind(*enabled) > SITE_ERROR)
            return false;
    return true;
}

/* Programs on one tracepoint run in the order in which they were attached. The hidden ones go between those that speak
 * for the thread that leaves a CPU and those that speak for the one that gets it. */
struct error *tracepoints_attach(struct kernel_engine *engine)
{
    struct enabled_probes probes = probes_of_kind(engine, SITE_TRACEPOINT);
    struct hooks hooks = {0};
    VECTOR_EACH(enabled, &probes)
        VECTOR_EACH(site, &(*enabled)->probe->sites)
            VECTOR_PUSH(&engine->arena, &hooks, (struct hook){*enabled, &site->tracepoint});
    if (hooks.items)
        qsort(hooks.items, hooks.count, sizeof *hooks.items, compare_hooks);

    TRY(sources_attach_before(engine));
    VECTOR_EACH(hook, &hooks)
        if (!hook->site->thread)
            TRY(tracepoint_attach(engine, request_for(engine, hook), hook->site->name));
    TRY(sources_attach_after(engine));
    if (!fires_only_on_request(engine))
        TRY(attach_housekeeping(engine, hooks.count || probes_of_kind(engine, SITE_FUNCTION).count));
    return attach_for_incoming(engine, &hooks);
}
