/* Probes on raw tracepoints, and the hidden ones that keep thread-local variables and vtimestamp right. */
#include "engine/kernel/state.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static const enum site_kind syscall_kinds[] = {SITE_SYSCALL_ENTRY, SITE_SYSCALL_RETURN};

struct error *tracepoint_attach(struct kernel_engine *engine, struct program_request request, const char *tracepoint)
{
    int program = -1;
    request.type = BPF_PROG_TYPE_RAW_TRACEPOINT;
    TRY(load_program(engine, &request, &program));
    int link = bpf_raw_tracepoint_open(tracepoint, program);
    if (link < 0)
        return kernel_refusal(errno,
                              arena_format(&engine->arena, "cannot attach to the kernel's tracepoint %s", tracepoint));
    VECTOR_PUSH(&engine->arena, &engine->links, link);
    return NULL;
}

void syscalls_add_tables(struct kernel_engine *engine, uint32_t dispatch[2])
{
    for (size_t index = 0; index < COUNT_OF(syscall_kinds); index++) {
        struct enabled_probes probes = probes_of_kind(engine, syscall_kinds[index]);
        uint32_t table[RT_SYSCALLS] = {0};
        VECTOR_EACH(enabled, &probes)
            VECTOR_EACH(site, &(*enabled)->probe->sites)
                table[site->syscall_number % RT_SYSCALLS] = (*enabled)->offset;
        dispatch[index] =
            probes.count ? storage_add(&engine->setup.plan->compilation->storage, table, sizeof table) : 0;
    }
}

static bool tracepoint_can_sleep(const char *tracepoint)
{
    const struct program_request request = {.type = BPF_PROG_TYPE_RAW_TRACEPOINT, .can_sleep = true};
    SCOPED(descriptor_close) int program = load_trial(&request);
    SCOPED(descriptor_close) int link = program < 0 ? -1 : bpf_raw_tracepoint_open(tracepoint, program);
    return link >= 0;
}

static struct error *attach_syscalls(struct kernel_engine *engine, const struct enabled_probes *probes,
                                     uint32_t dispatch, const char *entry, const char *tracepoint)
{
    if (probes->count == 0)
        return NULL;
    struct program_request request = {
        .entry = entry,
        .service = plan_service(engine->setup.plan, probes, &engine->arena),
        .dispatch = dispatch,
    };
    request.can_sleep = request.service.needs & NEED_USER_MEMORY && tracepoint_can_sleep(tracepoint);
    return tracepoint_attach(engine, request, tracepoint);
}

/* Programs on one tracepoint run in the order in which they were attached. */
struct error *syscalls_attach(struct kernel_engine *engine, const uint32_t dispatch[2])
{
    const struct enabled_probes entries = probes_of_kind(engine, SITE_SYSCALL_ENTRY);
    const struct enabled_probes returns = probes_of_kind(engine, SITE_SYSCALL_RETURN);
    if (entries.count && returns.count) {
        TRY(maps_create_call_states(engine));
        TRY(attach_syscalls(engine, &entries, dispatch[0], "rt_on_paired_entry", "sys_enter"));
        TRY(attach_syscalls(engine, &entries, dispatch[0], "rt_on_denied_call", "sys_exit"));
    } else {
        TRY(attach_syscalls(engine, &entries, dispatch[0], "rt_on_syscall_entry", "sys_enter"));
    }
    return attach_syscalls(engine, &returns, dispatch[1], "rt_on_syscall_return", "sys_exit");
}

void tracepoints_add_tables(struct kernel_engine *engine)
{
    struct enabled_probes probes = probes_of_kind(engine, SITE_TRACEPOINT);
    VECTOR_EACH(enabled, &probes)
        if ((*enabled)->probe->sites.items[0].tracepoint.ends_wait && !engine->waits)
            engine->waits =
                storage_add(&engine->setup.plan->compilation->storage,
                            ARENA_ARRAY(&engine->arena, struct rt_wait, RT_WAITS), RT_WAITS * sizeof(struct rt_wait));
}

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

static struct error *attach_hook(struct kernel_engine *engine, struct hook *hook)
{
    struct enabled_probes one = {&hook->enabled, 1};
    struct program_request request = {
        .entry = hook->site->ends_wait ? "rt_on_wait_end" : "rt_on_tracepoint",
        .service = plan_service(engine->setup.plan, &one, &engine->arena),
        .dispatch = hook->enabled->offset,
        .speaks_for_others = hook->site->thread,
    };
    request.service.driver.prologue = hook->enabled->prologue;
    request.service.argument_count = smaller(hook->site->argument_count, RT_ARGUMENTS);
    return tracepoint_attach(engine, request, hook->site->name);
}

/* A dying thread still runs after sched_process_exit. Where no probe can fire in it by then, that is the cheap place to
 * free its variables; otherwise it is its last switch. sched_process_free, just before its address can be reused,
 * catches whatever is left either way. */
static struct error *attach_housekeeping(struct kernel_engine *engine, bool fires_in_dying_threads)
{
    const struct compilation *compilation = engine->setup.plan->compilation;
    if (compilation->program->needs & NEED_VIRTUAL_TIME)
        TRY(tracepoint_attach(engine, (struct program_request){.entry = "rt_on_slice_end"}, "sched_switch"));
    if (engine->waits) {
        TRY(tracepoint_attach(engine, (struct program_request){.entry = "rt_on_wait_over"}, "contention_end"));
        TRY(tracepoint_attach(engine, (struct program_request){.entry = "rt_on_wait_begin"}, "contention_begin"));
    }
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
    struct {
        VECTOR_OF(struct hook);
    } hooks = {0};
    VECTOR_EACH(enabled, &probes)
        VECTOR_EACH(site, &(*enabled)->probe->sites)
            VECTOR_PUSH(&engine->arena, &hooks, (struct hook){*enabled, &site->tracepoint});
    if (hooks.items)
        qsort(hooks.items, hooks.count, sizeof *hooks.items, compare_hooks);

    VECTOR_EACH(hook, &hooks)
        if (!hook->site->thread)
            TRY(attach_hook(engine, hook));
    if (!fires_only_on_request(engine))
        TRY(attach_housekeeping(engine, hooks.count || probes_of_kind(engine, SITE_FUNCTION).count));
    VECTOR_EACH(hook, &hooks)
        if (hook->site->thread)
            TRY(attach_hook(engine, hook));
    return NULL;
}
